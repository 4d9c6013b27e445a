// Calls a provider's entry and hands its value to the call runtime.
//
// This precedes every provider, so it includes nothing, uses only reserved
// names, and needs no more than C++11. It recognizes the standard string types
// by their shape.

#pragma clang system_header

// The command line may define these.
#pragma push_macro("c_str")
#pragma push_macro("remove_prefix")
#pragma push_macro("size")
#undef c_str
#undef remove_prefix
#undef size

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace __cosmo_eval {

using __size = decltype(sizeof 0);

// runtime/call.h mirrors these, and `__host`.
enum __kind : int {
  __text = 0,
  __macro = 1,
  __signed_integer = 2,
  __unsigned_integer = 3,
  __floating = 4,
  __null_pointer = 5,
};

enum : int {
  // Room for the text of any number.
  __number_bytes = 128,
};

struct __host {
  const char *__input;
  __size __input_size;
  void (*__give)(__kind, const void *, __size);
  const char *(*__ask)(const char *, __size, __size *);
  __size (*__spell)(__kind, const void *, __size, char *);
};

// Only the types that an entry may return have a `__put`.
template <class _Value> struct __result {};

#define __COSMO_EVAL_RESULT(_Type, ...)                                        \
  template <> struct __result<_Type> {                                         \
    static void __put(__host *__h, _Type __v) { __h->__give(__VA_ARGS__); }    \
  };
#define __COSMO_EVAL_INTEGER(_Type)                                            \
  __COSMO_EVAL_RESULT(_Type,                                                   \
                      static_cast<_Type>(-1) < 0 ? __signed_integer            \
                                                 : __unsigned_integer,         \
                      &__v, sizeof __v)
#define __COSMO_EVAL_C_STRING(_Type)                                           \
  __COSMO_EVAL_RESULT(_Type, __v ? __text : __null_pointer, __v,               \
                      __v ? __builtin_strlen(__v) : 0)

__COSMO_EVAL_INTEGER(char)
__COSMO_EVAL_INTEGER(signed char)
__COSMO_EVAL_INTEGER(unsigned char)
__COSMO_EVAL_INTEGER(wchar_t)
__COSMO_EVAL_INTEGER(char16_t)
__COSMO_EVAL_INTEGER(char32_t)
#ifdef __cpp_char8_t
__COSMO_EVAL_INTEGER(char8_t)
#endif
__COSMO_EVAL_INTEGER(short)
__COSMO_EVAL_INTEGER(unsigned short)
__COSMO_EVAL_INTEGER(int)
__COSMO_EVAL_INTEGER(unsigned)
__COSMO_EVAL_INTEGER(long)
__COSMO_EVAL_INTEGER(unsigned long)
__COSMO_EVAL_INTEGER(long long)
__COSMO_EVAL_INTEGER(unsigned long long)
__COSMO_EVAL_INTEGER(__int128)
__COSMO_EVAL_INTEGER(unsigned __int128)
__COSMO_EVAL_RESULT(float, __floating, &__v, sizeof __v)
__COSMO_EVAL_RESULT(double, __floating, &__v, sizeof __v)
__COSMO_EVAL_RESULT(long double, __floating, &__v, sizeof __v)
__COSMO_EVAL_RESULT(bool, __text, __v ? "true" : "false", __v ? 4 : 5)
__COSMO_EVAL_C_STRING(const char *)
__COSMO_EVAL_C_STRING(char *)

#undef __COSMO_EVAL_RESULT
#undef __COSMO_EVAL_INTEGER
#undef __COSMO_EVAL_C_STRING

template <class _Value> struct __result<const _Value> : __result<_Value> {};

template <template <class, class, class> class _String, class _Traits,
          class _Allocator>
struct __result<_String<char, _Traits, _Allocator>> {
  template <class _Self>
  static auto __put(__host *__h, const _Self &__v)
      -> decltype(void(__v.c_str())) {
    __h->__give(__text, __v.c_str(), __v.size());
  }
};

// Only `std::string_view` has a `__type`.
template <class _Input, class = void> struct __view {};
template <class _Input> struct __view<const _Input &> : __view<_Input> {};
template <template <class, class> class _View, class _Traits>
struct __view<_View<char, _Traits>,
              decltype(void(&_View<char, _Traits>::remove_prefix))> {
  using __type = _View<char, _Traits>;
};

template <class... _Inputs>
void __finish(__host *__h, void (*__entry)(_Inputs...),
              typename __view<_Inputs>::__type... __inputs) {
  __entry(__inputs...);
  __h->__give(__text, "", 0);
}

template <class _Value, class... _Inputs>
auto __finish(__host *__h, _Value (*__entry)(_Inputs...),
              typename __view<_Inputs>::__type... __inputs)
    -> decltype(__result<_Value>::__put(__h, __entry(__inputs...))) {
  __result<_Value>::__put(__h, __entry(__inputs...));
}

template <class _Value>
auto __call(__host *__h, _Value (*__entry)())
    -> decltype(__cosmo_eval::__finish(__h, __entry)) {
  __cosmo_eval::__finish(__h, __entry);
}

template <class _Value, class _Input,
          class _View = typename __view<_Input>::__type>
auto __call(__host *__h, _Value (*__entry)(_Input))
    -> decltype(__cosmo_eval::__finish(__h, __entry, _View())) {
  __cosmo_eval::__finish(__h, __entry, _View(__h->__input, __h->__input_size));
}

// `cosmo::Output`, from <cosmo/macro.hpp>, brings its own adapter.
template <class _Output, class _Input>
auto __call(__host *__h, _Output (*__entry)(const _Input &))
    -> decltype(_Output::cosmo_eval_adapt(__h, __entry)) {
  _Output::cosmo_eval_adapt(__h, __entry);
}

} // namespace __cosmo_eval
// NOLINTEND(bugprone-reserved-identifier)

#pragma pop_macro("c_str")
#pragma pop_macro("remove_prefix")
#pragma pop_macro("size")
