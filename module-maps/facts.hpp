// Makes Clang state facts as constants and debug information, for any target.
//
// It includes nothing and needs no more than C++11. src/prepare/facts/compiled
// writes the queries that use it, and reads the LLVM IR that results.

#pragma clang system_header

// The command line may define it.
#pragma push_macro("size")
#undef size

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace __cosmo_eval {

using __size = decltype(sizeof 0);
using __word = unsigned long long;

// Ends in 1, so that LLVM never abbreviates it as zeros.
template <__size _Count> struct __words {
  __word __each[_Count + 1];
};

// What a Clang that is newer than we know is first asked about.
struct __known_base {
  char __one;
};
struct __known_layout : __known_base {
  char __three[3];
  unsigned char __low : 3, __high : 2;
};

template <bool, class _Type = int> struct __only_if {};
template <class _Type> struct __only_if<true, _Type> {
  using __type = _Type;
};

// The type without a reference or, unless it is an array, `const`.
template <class _Type> struct __bare {
  using __type = _Type;
};
template <class _Type> struct __bare<_Type &> : __bare<_Type> {};
template <class _Type> struct __bare<_Type &&> : __bare<_Type> {};
template <class _Type> struct __bare<const _Type> : __bare<_Type> {};
template <class _Type, __size _Count> struct __bare<const _Type[_Count]> {
  using __type = const _Type[_Count];
};

// A query's second type has the complement of its number.
template <int _Query, class _Type> constexpr const char *__spelling() {
  return __PRETTY_FUNCTION__;
}

// Types

// Its debug information describes `_Type`, and its layout names `_Pointee`.
template <int _Query, class _Type,
          class _Pointee = typename __bare<_Type>::__type>
struct __probe {
  _Pointee *__pointer;
};

template <class _Type> _Type &__lvalue();
template <class _Type> __only_if<true, _Type> __pointee(_Type *);
__only_if<true, void> __pointee(...);

// What an array holds, a pointer or reference leads to, or an enum rests on.
template <class _Type, bool = __is_enum(_Type),
          bool = __is_class(_Type) || __is_union(_Type)>
struct __element : decltype(__pointee(__lvalue<_Type>())){};
template <class _Type>
struct __element<_Type, false, true> : __only_if<true, void> {};
template <class _Type>
struct __element<_Type &, false, false> : __only_if<true, _Type> {};
template <class _Type>
struct __element<_Type &&, false, false> : __only_if<true, _Type> {};
template <class _Type> struct __element<_Type, true, false> {
  // Looking into an enum of a class template instantiates its enumerators.
  template <class _Enum> static auto __touch(int) -> decltype(_Enum::__absent);
  template <class> static void __touch(...);
  using __touched = decltype(__touch<_Type>(0));
  using __type = __underlying_type(_Type);
};

template <class _Type> struct __as_field {
  _Type __field;
};

// The bit of each trait. build.rs copies these into Rust.
enum {
  __trivially_copyable_bit = 0,
  __standard_layout_bit = 1,
  __polymorphic_bit = 2,
  __abstract_bit = 3,
  __final_bit = 4,
  __empty_bit = 5,
  __aggregate_bit = 6,
  __trivial_bit = 7,
  __trivially_destructible_bit = 8,
  __virtual_destructor_bit = 9,
  __unique_bytes_bit = 10,
  __signed_bit = 11,
};

// Shifting by an enumerator would make Clang resolve overloads for each trait.
constexpr __word __bit(bool __is_set, int __place) {
  return __word(__is_set) << __place;
}

template <class _Type> constexpr __word __traits() {
  return __bit(__is_trivially_copyable(_Type), __trivially_copyable_bit) |
         __bit(__is_standard_layout(_Type), __standard_layout_bit) |
         __bit(__is_polymorphic(_Type), __polymorphic_bit) |
         __bit(__is_abstract(_Type), __abstract_bit) |
         __bit(__is_final(_Type), __final_bit) |
         __bit(__is_empty(_Type), __empty_bit) |
         __bit(__is_aggregate(_Type), __aggregate_bit) |
         __bit(__is_trivial(_Type), __trivial_bit) |
         __bit(__is_trivially_destructible(_Type),
               __trivially_destructible_bit) |
         __bit(__has_virtual_destructor(_Type), __virtual_destructor_bit) |
         __bit(__has_unique_object_representations(_Type), __unique_bytes_bit) |
         __bit(__is_signed(_Type), __signed_bit);
}

// Values

// build.rs copies these into Rust. A string's kind also holds the size of its
// units.
enum : __word {
  __boolean = 1,
  __signed_integer = 2,
  __unsigned_integer = 3,
  __single = 4,
  __double = 5,
  __extended = 6,
  __null_pointer = 7,
  __string = 16,
  // The classes of a floating value.
  __finite = 0,
  __infinite = 1,
  __not_a_number = 2,
};

template <class _Type, class = int> struct __constant {
  static_assert(sizeof(_Type) == 0, "the value is not a number or a string");
};

template <class _Type, bool = __is_enum(_Type)> struct __integer {
  using __type = _Type;
};
template <class _Type> struct __integer<_Type, true> {
  using __type = __underlying_type(_Type);
};

template <class _Type>
struct __constant<_Type, typename __only_if<__is_integral(_Type) ||
                                            __is_enum(_Type)>::__type> {
  static_assert(sizeof(_Type) <= 16, "the value has more than 128 bits");
  using __number = typename __integer<_Type>::__type;
  static constexpr __word __kind = __is_same(_Type, bool)  ? __boolean
                                   : __is_signed(__number) ? __signed_integer
                                                           : __unsigned_integer;
  static constexpr __size __count(_Type) { return 2; }
  // The low half, then the high half.
  static constexpr __word __at(_Type __v, __size __i) {
    return __i == 0            ? __word(__number(__v))
           : sizeof(_Type) > 8 ? __word(__number(__v) >> 32 >> 32)
                               : -__word(__number(__v) < 0);
  }
};

// Takes a value apart by exact arithmetic, which needs no knowledge of how the
// target, or LLVM's text, encodes it.
template <class _Real> struct __parts {
  static constexpr _Real __big() { return 18446744073709551616.0L; }

  // With it, a positive `__v` is a fraction from one half to one.
  static constexpr long __exponent(_Real __v) {
    return __v >= __big()      ? __exponent(__v / __big()) + 64
           : __v >= 1          ? __exponent(__v / 2) + 1
           : __v < 1 / __big() ? __exponent(__v * __big()) - 64
           : __v < 0.5L        ? __exponent(__v * 2) - 1
                               : 0;
  }
  static constexpr _Real __fraction(_Real __v) {
    return __v >= __big()      ? __fraction(__v / __big())
           : __v >= 1          ? __fraction(__v / 2)
           : __v < 1 / __big() ? __fraction(__v * __big())
           : __v < 0.5L        ? __fraction(__v * 2)
                               : __v;
  }
  // The fraction's digit number `__i`, in base 2 to the 32nd.
  static constexpr __word __digit(_Real __f, __size __i) {
    return __i == 0 ? __word(__f * 4294967296.0L)
                    : __digit(__f * 4294967296.0L - __digit(__f, 0), __i - 1);
  }

  // The class, the sign, the exponent, and then the digits.
  static constexpr __word __at(_Real __v, __size __i) {
    return __builtin_isnan(__v)   ? (__i == 0 ? __word(__not_a_number) : 0)
           : __v == 0             ? __i == 1 && __builtin_copysignl(1, __v) < 0
           : __v < 0              ? (__i == 1 ? 1 : __at(-__v, __i))
           : __builtin_isinf(__v) ? (__i == 0 ? __word(__infinite) : 0)
           : __i < 2              ? __word(__finite)
           : __i == 2             ? __word(__exponent(__v))
                                  : __digit(__fraction(__v), __i - 3);
  }
};

template <class _Type>
struct __constant<_Type,
                  typename __only_if<__is_floating_point(_Type)>::__type> {
  static constexpr __word __kind = sizeof(_Type) <= 4   ? __single
                                   : sizeof(_Type) == 8 ? __double
                                                        : __extended;
  static constexpr __size __count(_Type) { return 7; }
  static constexpr __word __at(_Type __v, __size __i) {
    return __parts<decltype(__v * 1.0L)>::__at(__v, __i);
  }
};

template <> struct __constant<decltype(nullptr)> {
  static constexpr __word __kind = __null_pointer;
  static constexpr __size __count(decltype(nullptr)) { return 0; }
  static constexpr __word __at(decltype(nullptr), __size) { return 0; }
};

template <class _Unit> struct __is_unit {
  static constexpr bool __value =
#ifdef __cpp_char8_t
      __is_same(_Unit, char8_t) ||
#endif
      __is_same(_Unit, char) || __is_same(_Unit, wchar_t) ||
      __is_same(_Unit, char16_t) || __is_same(_Unit, char32_t);
};

template <class _Unit> struct __text {
  static constexpr __word __kind = __string + sizeof(_Unit);
  template <class _Type>
  static constexpr __word __at(const _Type &__v, __size __i) {
    return __word(__v[__i]);
  }
};

template <class _Unit, __size _Count>
struct __constant<const _Unit[_Count],
                  typename __only_if<__is_unit<_Unit>::__value>::__type>
    : __text<_Unit> {
  static constexpr __size __count(const _Unit *__v) {
    return __v[_Count - 1] == 0 ? _Count - 1 : _Count;
  }
};

template <class _Unit>
struct __constant<const _Unit *,
                  typename __only_if<__is_unit<_Unit>::__value>::__type>
    : __text<_Unit> {
  static constexpr __size __count(const char *__v) {
    return __builtin_strlen(__v);
  }
  template <class _Wide> static constexpr __size __count(const _Wide *__v) {
    return *__v ? 1 + __count(__v + 1) : 0;
  }
};

template <template <class, class> class _View, class _Unit, class _Traits>
struct __constant<_View<_Unit, _Traits>,
                  typename __only_if<__is_unit<_Unit>::__value>::__type>
    : __text<_Unit> {
  static constexpr __size __count(_View<_Unit, _Traits> __v) {
    return __v.size();
  }
};

template <class, __size... _At> struct __unpack {
  template <class _Constant, class _Type>
  static constexpr __words<sizeof...(_At) + 1> __of(const _Type &__v) {
    return {{_Constant::__kind, _Constant::__at(__v, _At)..., 1}};
  }
};

} // namespace __cosmo_eval

#define __COSMO_FACT_SPELLING(_Query, ...)                                     \
  extern "C" constexpr const char *__cosmo_fact_spelling_##_Query =            \
      ::__cosmo_eval::__spelling<_Query, __VA_ARGS__>();

#define __COSMO_FACT_NUMBERS(_Query, ...)                                      \
  extern "C" constexpr ::__cosmo_eval::__word                                  \
      __cosmo_fact_numbers_##_Query[] = {__VA_ARGS__, 1};

#define __COSMO_FACT_PROBE(_Query, _Type)                                      \
  extern "C" constexpr ::__cosmo_eval::__probe<_Query, _Type>                  \
      __cosmo_fact_probe_##_Query = {};

#define __COSMO_FACT_TYPE(_Query, _Object)                                     \
  __COSMO_FACT_NUMBERS(_Query, sizeof(_Object), alignof(_Object),              \
                       ::__cosmo_eval::__traits<__type>())                     \
  __COSMO_FACT_SPELLING(_Query, __type)                                        \
  extern "C" constexpr const char *__cosmo_fact_element_##_Query =             \
      ::__cosmo_eval::__spelling<~_Query,                                      \
                                 ::__cosmo_eval::__element<__type>::__type>(); \
  __COSMO_FACT_PROBE(_Query, __type)

#define __COSMO_FACT_VALUE(_Query)                                             \
  using __type = ::__cosmo_eval::__bare<decltype(__value)>::__type;            \
  using __constant = ::__cosmo_eval::__constant<__type>;                       \
  extern "C" constexpr auto __cosmo_fact_numbers_##_Query =                    \
      __make_integer_seq<::__cosmo_eval::__unpack, ::__cosmo_eval::__size,     \
                         __constant::__count(                                  \
                             __value)>::__of<__constant>(__value);             \
  __COSMO_FACT_SPELLING(_Query, __type)
// NOLINTEND(bugprone-reserved-identifier)

#pragma pop_macro("size")
