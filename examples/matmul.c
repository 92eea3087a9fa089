// Multiplies two matrices, and then does so again with the left matrix kept on the server.
//     cc matmul.c $(pkg-config --cflags --libs kiln)
#include <kiln.h>
#include <stdio.h>

enum { M = 300, K = 200, N = 100 };

static float a[M][K], b[K][N], c[M][N];

// Fills the matrices with small integers, so that their product is exact.
static void fill(void) {
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            a[i][k] = (float)((i + k) % 7);
        for (int j = 0; j < N; j++)
            b[k][j] = (float)((k * j) % 5);
    }
}

static bool is_right(void) {
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++)
                sum += a[i][k] * b[k][j];
            if (c[i][j] != sum) {
                fprintf(stderr, "matmul: c[%d][%d] is %g, not %g\n", i, j, c[i][j], sum);
                return false;
            }
        }
    }
    return true;
}

int main(void) {
    fill();
    kiln_client *kiln = kiln_open(NULL, NULL);
    kiln_array left = kiln_matrix(KILN_FLOAT32, M, K, a),
               right = kiln_matrix(KILN_FLOAT32, K, N, b);
    kiln_array result = kiln_matrix(KILN_FLOAT32, M, N, c), kept = kiln_kept("matmul-example");
    bool ok = kiln_matmul(kiln, &left, &right, &result) && is_right();

    memset(c, 0, sizeof c);
    ok = ok && kiln_put(kiln, kept.kept, &left, NULL) &&
         kiln_matmul(kiln, &kept, &right, &result) && is_right() && kiln_remove(kiln, kept.kept);

    if (ok)
        printf("A %d by %d product is right, sent and kept.\n", M, N);
    else if (*kiln_last_error(kiln)->code)
        fprintf(stderr, "matmul: %s\n", kiln_last_error(kiln)->detail);
    kiln_close(kiln);
    return !ok;
}
