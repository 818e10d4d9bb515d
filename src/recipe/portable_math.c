#include "src/recipe/portable_math.h"

#include <math.h>

static const double ln2 = 0.6931471805599453;

double portable_exp(double x)
{
    double doublings = rint(x / ln2), rest = x - doublings * ln2, sum = 1;
    for (int n = 14; n > 0; n--)
        sum = 1 + sum * rest / n;
    return ldexp(sum, (int)doublings);
}

double portable_log(double x)
{
    int exponent;
    double mantissa = frexp(x, &exponent);
    if (mantissa < 0.75) {
        mantissa *= 2;
        exponent--;
    }
    double z = (mantissa - 1) / (mantissa + 1), sum = 0;
    for (int n = 25; n > 0; n -= 2)
        sum = 1.0 / n + sum * z * z;
    return 2 * z * sum + exponent * ln2;
}

/* A number of about 106 bits, as the sum of two doubles. */
struct wide {
    double high, low;
};

static struct wide exact_sum(double a, double b)
{
    double sum = a + b, b_part = sum - a;
    return (struct wide){.high = sum, .low = (a - (sum - b_part)) + (b - b_part)};
}

static struct wide wide_add(struct wide a, struct wide b)
{
    struct wide sum = exact_sum(a.high, b.high);
    return exact_sum(sum.high, sum.low + (a.low + b.low));
}

static struct wide wide_multiply(struct wide a, struct wide b)
{
    double product = a.high * b.high;
    return exact_sum(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

static struct wide wide_divide(struct wide a, struct wide b)
{
    double quotient = a.high / b.high;
    struct wide rest = wide_add(a, wide_multiply(b, (struct wide){.high = -quotient, .low = 0}));
    return exact_sum(quotient, rest.high / b.high);
}

/* The sine of x and so many quarter turns, by Taylor's series. */
static struct wide wide_sine(double x, int quarters)
{
    static const double quarter_turn[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                          -0x1.f1976b7ed8fbcp-110};
    double whole = rint(x / quarter_turn[0]);
    struct wide rest = {.high = x, .low = 0}, one = {.high = 1, .low = 0}, sum = one;
    for (int i = 0; i < 3; i++)
        rest = wide_add(rest, wide_multiply((struct wide){.high = -whole, .low = 0},
                                            (struct wide){.high = quarter_turn[i], .low = 0}));
    quarters = (int)((unsigned)(quarters + (int)whole) % 4);
    struct wide square = wide_multiply(rest, rest);
    for (int n = square.high == 0 ? 0 : 23 - quarters % 2; n > 1; n -= 2)
        sum = wide_add(one, wide_divide(wide_multiply(sum, square),
                                        (struct wide){.high = -n * (n - 1), .low = 0}));
    if (quarters % 2 == 0)
        sum = wide_multiply(sum, rest);
    return quarters < 2 ? sum : (struct wide){.high = -sum.high, .low = -sum.low};
}

double portable_sin(double x)
{
    return wide_sine(x, 0).high;
}

double portable_cos(double x)
{
    return wide_sine(x, 1).high;
}

double portable_tan(double x)
{
    return wide_divide(wide_sine(x, 0), wide_sine(x, 1)).high;
}

/* A guess within 0.005, and two steps that each raise the error to its fifth power. */
double portable_atan(double x)
{
    double angle = fabs(x) <= 1 ? x / (1 + 0.28 * x * x)
                                : copysign(1.5707963267948966, x) - x / (x * x + 0.28);
    for (int i = 0; i < 2; i++) {
        struct wide tangent = wide_divide(wide_sine(angle, 0), wide_sine(angle, 1));
        double miss =
            wide_add(tangent, (struct wide){.high = -x, .low = 0}).high / (1 + tangent.high * x);
        angle -= miss - miss * miss * miss / 3;
    }
    return angle;
}
