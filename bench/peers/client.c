// A product through libkiln, as a user's program would call it, for bench/client.py to time.
#include <kiln.h>

bool multiply(kiln_client *client, size_t n, const float *a, const float *b, float *c) {
    kiln_array left = kiln_matrix(KILN_FLOAT32, n, n, a),
               right = kiln_matrix(KILN_FLOAT32, n, n, b);
    kiln_array result = kiln_matrix(KILN_FLOAT32, n, n, c);
    return kiln_matmul(client, &left, &right, &result);
}
