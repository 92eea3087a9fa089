// Removes specks from an image with a median filter.
//     cc filter.c $(pkg-config --cflags --libs kiln)
#include <kiln.h>
#include <stdio.h>

enum { HEIGHT = 480, WIDTH = 640, GREY = 100, SPECK = 255 };

static uint8_t specked[HEIGHT][WIDTH], clean[HEIGHT][WIDTH];

static bool is_right(void) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            if (clean[y][x] != GREY) {
                fprintf(stderr, "filter: pixel (%d, %d) is %d, not %d\n", x, y, clean[y][x], GREY);
                return false;
            }
        }
    }
    return true;
}

int main(void) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            specked[y][x] = y % 5 == 2 && x % 7 == 3 ? SPECK : GREY;

    kiln_client *kiln = kiln_open(NULL, NULL);
    kiln_array input = kiln_matrix(KILN_UINT8, HEIGHT, WIDTH, specked);
    kiln_array output = kiln_matrix(KILN_UINT8, HEIGHT, WIDTH, clean);
    kiln_job *job = kiln_job_new(kiln, "filter");
    kiln_set_array(job, "input", &input);
    kiln_set_text(job, "op", "median");
    kiln_set_number(job, "size", 3);
    kiln_receive(job, "result", &output);

    bool ok = kiln_run(job);
    if (!ok)
        fprintf(stderr, "filter: %s\n", kiln_last_error(kiln)->detail);
    else if ((ok = is_right()))
        puts("Every speck is gone.");
    kiln_job_free(job);
    kiln_close(kiln);
    return !ok;
}
