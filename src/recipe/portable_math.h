/* exp, log and trigonometry with the same result on every platform. libm's round differently from
 * one to the next, so these use only operations that IEEE 754 defines exactly. */
#ifndef PRONG_RECIPE_PORTABLE_MATH_H
#define PRONG_RECIPE_PORTABLE_MATH_H

double portable_exp(double x);
double portable_log(double x);

/* For angles within a few hundred turns. They round correctly, as Python's nearly always do, so
 * that a warp's matrix is the one that torchvision makes of the same arguments. */
double portable_sin(double x);
double portable_cos(double x);
double portable_tan(double x);
double portable_atan(double x);

#endif
