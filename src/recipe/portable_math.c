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
struct double_double {
    double high, low;
};

static struct double_double two_sum(double a, double b)
{
    double sum = a + b, b_part = sum - a;
    return (struct double_double){.high = sum, .low = (a - (sum - b_part)) + (b - b_part)};
}

static struct double_double dd_add(struct double_double a, struct double_double b)
{
    struct double_double sum = two_sum(a.high, b.high);
    return two_sum(sum.high, sum.low + (a.low + b.low));
}

static struct double_double dd_multiply(struct double_double a, struct double_double b)
{
    double product = a.high * b.high;
    return two_sum(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
}

static struct double_double dd_divide(struct double_double a, struct double_double b)
{
    double quotient = a.high / b.high;
    struct double_double rest =
        dd_add(a, dd_multiply(b, (struct double_double){.high = -quotient}));
    return two_sum(quotient, rest.high / b.high);
}

/* The sine of x plus `quarters` quarter turns, by Taylor's series. */
static struct double_double dd_sine(double x, int quarters)
{
    static const double quarter_turn[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                          -0x1.f1976b7ed8fbcp-110};
    double whole = rint(x / quarter_turn[0]);
    struct double_double rest = {.high = x}, one = {.high = 1}, sum = one;
    for (int i = 0; i < 3; i++)
        rest = dd_add(rest, dd_multiply((struct double_double){.high = -whole},
                                        (struct double_double){.high = quarter_turn[i]}));
    quarters = (int)((unsigned)(quarters + (int)whole) % 4);
    struct double_double square = dd_multiply(rest, rest);
    for (int n = square.high == 0 ? 0 : 23 - quarters % 2; n > 1; n -= 2)
        sum = dd_add(
            one, dd_divide(dd_multiply(sum, square), (struct double_double){.high = -n * (n - 1)}));
    if (quarters % 2 == 0)
        sum = dd_multiply(sum, rest);
    return quarters < 2 ? sum : (struct double_double){.high = -sum.high, .low = -sum.low};
}

double portable_sin(double x)
{
    return dd_sine(x, 0).high;
}

double portable_cos(double x)
{
    return dd_sine(x, 1).high;
}

double portable_tan(double x)
{
    return dd_divide(dd_sine(x, 0), dd_sine(x, 1)).high;
}

/* A guess within 0.005, and two iterations that each raise the error to its fifth power. */
double portable_atan(double x)
{
    double angle = fabs(x) <= 1 ? x / (1 + 0.28 * x * x)
                                : copysign(1.5707963267948966, x) - x / (x * x + 0.28);
    for (int i = 0; i < 2; i++) {
        struct double_double tangent = dd_divide(dd_sine(angle, 0), dd_sine(angle, 1));
        double error =
            dd_add(tangent, (struct double_double){.high = -x}).high / (1 + tangent.high * x);
        angle -= error - error * error * error / 3;
    }
    return angle;
}
