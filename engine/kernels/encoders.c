#include "kernels/encoders.h"

#include <math.h>

void centres_round(centre_table *table) {
    for (int i = 0; i < table->count; i++) {
        int sum = 0, squares = 0;
        for (int j = 0; j < VQ_DIMENSION; j++) {
            float steps = table->centres[i][j] * table->steps_per_unit;
            int rounded = (int)lrintf(fmaxf(-127, fminf(steps, 127)));
            table->rounded[i][j] = (int8_t)rounded;
            sum += rounded, squares += rounded * rounded;
        }
        table->sums[i] = sum, table->half_squares[i] = squares / 2;
    }
}
