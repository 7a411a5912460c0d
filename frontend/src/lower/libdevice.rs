//! The names of libdevice's functions. They compute, and at most store a result through a pointer that they are given.

/// Without `__nv_`, a rounding mode, the `f` of a `float` variant, or the lane count of a SIMD function.
const STEMS: &str = "\
    abs acos acosh asin asinh atan atan2 atanh brev brevll byte_perm cbrt ceil clz clzll copysign cos cosh cospi \
    cyl_bessel_i0 cyl_bessel_i1 dadd ddiv dmul double2float double2hiint double2int double2ll double2loint \
    double2uint double2ull double_as_longlong drcp dsqrt dsub erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 \
    fabs fadd fast_cosf fast_exp10f fast_expf fast_fdividef fast_log10f fast_log2f fast_logf fast_powf fast_sincosf \
    fast_sinf fast_tanf fdim fdiv ffs ffsll finitef float2half float2int float2ll float2uint float2ull float_as_int \
    float_as_uint floor fma fmaf_ieee fmax fmin fmod fmul frcp frexp frsqrt fsqrt fsub hadd half2float \
    hiloint2double hypot ilogb int2double int2float int_as_float isfinited isinfd isinff isnand isnanf j0 j1 jn \
    ldexp lgamma ll2double ll2float llabs llmax llmin llrint llround log log10 log1p log2 logb longlong_as_double \
    max min modf mul24 mul64hi mulhi nan nearbyint nextafter norm norm3d norm4d normcdf normcdfinv popc popcll pow \
    powi rcbrt rcp64h remainder remquo rhadd rhypot rint rnorm rnorm3d rnorm4d round rsqrt sad saturatef scalbn \
    signbitd signbitf sin sincos sincospi sinh sinpi sqrt tan tanh tgamma trunc uhadd uint2double uint2float \
    uint_as_float ull2double ull2float ullmax ullmin umax umin umul24 umul64hi umulhi urhadd usad vabs vabsdiffs \
    vabsdiffu vabsss vadd vaddss vaddus vavgs vavgu vcmpeq vcmpges vcmpgeu vcmpgts vcmpgtu vcmples vcmpleu vcmplts \
    vcmpltu vcmpne vhaddu vmaxs vmaxu vmins vminu vneg vnegss vsads vsadu vseteq vsetges vsetgeu vsetgts vsetgtu \
    vsetles vsetleu vsetlts vsetltu vsetne vsub vsubss vsubus y0 y1 yn";

pub fn has(symbol: &str) -> bool {
    let Some(name) = symbol.strip_prefix("__nv_") else { return false };
    let name = ["_rn", "_rz", "_ru", "_rd"].iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
    let stems = [Some(name), name.strip_suffix('f'), name.strip_suffix(['2', '4'])];
    STEMS.split_whitespace().any(|stem| stems.contains(&Some(stem)))
}
