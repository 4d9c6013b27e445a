// Calls an entry with a request's `arguments`, and hands over its result.
//
// This follows adapter.hpp, and keeps to the same rules. The entry describes
// its parameters to the host, which checks the JSON against them and answers
// with the values packed: a number as its bytes, a count before each list and
// text, and a floating value as a text. src/run/arguments.rs is the other half.

#pragma clang system_header

// The command line may define these.
#pragma push_macro("c_str")
#pragma push_macro("capacity")
#pragma push_macro("data")
#pragma push_macro("emplace")
#pragma push_macro("fill")
#pragma push_macro("first")
#pragma push_macro("get")
#pragma push_macro("second")
#pragma push_macro("size")
#undef c_str
#undef capacity
#undef data
#undef emplace
#undef fill
#undef first
#undef get
#undef second
#undef size

// NOLINTBEGIN(bugprone-reserved-identifier)
namespace __cosmo_eval {
namespace __typed {

float __to_float(const char *, char **) __asm__("strtof");
double __to_double(const char *, char **) __asm__("strtod");
long double __to_long_double(const char *, char **) __asm__("strtold");

template <class _Type> _Type &&__some();

template <bool> struct __only_if {};
template <> struct __only_if<true> {
  using __type = void;
};

template <class _Type> struct __bare {
  using __type = _Type;
};
template <class _Type> struct __bare<const _Type> : __bare<_Type> {};
template <class _Type> struct __bare<_Type &> : __bare<_Type> {};
template <class _Type> struct __bare<_Type &&> : __bare<_Type> {};

// JSON, as it is written. It lasts until the process ends.
struct __writer {
  __host *__h;
  char *__bytes = nullptr;
  __size __used = 0;
  __size __room = 0;

  explicit __writer(__host *__given) : __h(__given) {}

  void __add(const char *__text, __size __count) {
    if (__used + __count > __room) {
      __room = 2 * (__used + __count);
      void *__bigger = __builtin_realloc(__bytes, __room);
      if (!__bigger)
        __builtin_abort();
      __bytes = static_cast<char *>(__bigger);
    }
    __builtin_memcpy(__bytes + __used, __text, __count);
    __used += __count;
  }

  void __add(const char *__text) { __add(__text, __builtin_strlen(__text)); }

  // Ends a list or an object, each of whose items has a comma after it.
  void __close(const char *__bracket) {
    if (__bytes[__used - 1] == ',')
      --__used;
    __add(__bracket);
  }

  template <class _Number> void __add_number(__kind __as, _Number __v) {
    char __text[__number_bytes];
    __add(__text, __h->__spell(__as, &__v, sizeof __v, __text));
  }

  void __add_string(const char *__text, __size __count) {
    __add("\"");
    for (const char *__at = __text; __at != __text + __count; ++__at)
      __add_escaped(*__at);
    __add("\"");
  }

  void __add_escaped(char __letter) {
    const char *const __named = "\"\\\b\f\n\r\t";
    for (int __at = 0; __named[__at]; ++__at)
      if (__letter == __named[__at]) {
        __add("\\");
        return __add(&"\"\\bfnrt"[__at], 1);
      }
    if (static_cast<unsigned char>(__letter) >= ' ')
      return __add(&__letter, 1);
    __add(__letter < 16 ? "\\u000" : "\\u001");
    __add(&"0123456789abcdef"[__letter % 16], 1);
  }

  // Such as `{"signed":4}`.
  void __describe_sized(const char *__start, __size __count) {
    __add(__start);
    __add_number(__unsigned_integer, __count);
    __add("}");
  }
};

struct __reader {
  const char *__next;

  template <class _Number> _Number __number() {
    _Number __v;
    __builtin_memcpy(&__v, __next, sizeof __v);
    __next += sizeof __v;
    return __v;
  }

  // It has a NUL after it.
  const char *__string(__size &__count) {
    __count = __number<__size>();
    __next += __count + 1;
    return __next - __count - 1;
  }

  const char *__string() {
    __size __count = 0;
    return __string(__count);
  }
};

// Each type that may cross has a codec, with `__describe`, `__read`, `__write`,
// and `__give` for a whole result.
template <class _Type, class = void> struct __codec {};
template <class _Type>
using __codec_of = __codec<typename __bare<_Type>::__type>;

// For `void` in a specialization, if all of the types may cross.
template <class... _Types> void __all(_Types...);
template <class... _Types>
using __if_codecs =
    decltype(__typed::__all(&__codec_of<_Types>::__describe...));

template <class _Type> struct __given_as_json {
  static void __give(__host *__h, const _Type &__v) {
    __writer __out(__h);
    __codec<_Type>::__write(__out, __v);
    __h->__give(__text, __out.__bytes, __out.__used);
  }
};

template <class _Type, class _Integer>
struct __integer : __given_as_json<_Type> {
  static constexpr bool __has_sign =
      static_cast<_Integer>(-1) < static_cast<_Integer>(0);
  static void __describe(__writer &__out) {
    __out.__describe_sized(__has_sign ? "{\"signed\":" : "{\"unsigned\":",
                           sizeof(_Integer));
  }
  static _Type __read(__reader &__in) {
    return static_cast<_Type>(__in.__number<_Integer>());
  }
  static void __write(__writer &__out, _Type __v) {
    __out.__add_number(__has_sign ? __signed_integer : __unsigned_integer,
                       static_cast<_Integer>(__v));
  }
};

template <class _Type>
struct __codec<_Type, typename __only_if<__is_integral(_Type) &&
                                         !__is_same(_Type, bool)>::__type>
    : __integer<_Type, _Type> {};

template <class _Type>
struct __codec<_Type, typename __only_if<__is_enum(_Type)>::__type>
    : __integer<_Type, __underlying_type(_Type)> {};

template <> struct __codec<bool> : __given_as_json<bool> {
  static void __describe(__writer &__out) { __out.__add("\"bool\""); }
  static bool __read(__reader &__in) { return __in.__number<char>() != 0; }
  static void __write(__writer &__out, bool __v) {
    __out.__add(__v ? "true" : "false");
  }
};

template <class _Type, _Type (*__parse)(const char *, char **)>
struct __real_number {
  static void __describe(__writer &__out) {
    __out.__describe_sized("{\"floating\":", sizeof(_Type));
  } // namespace __typed
  static _Type __read(__reader &__in) {
    return __parse(__in.__string(), nullptr);
  }
  static void __give(__host *__h, _Type __v) {
    __result<_Type>::__put(__h, __v);
  }
  // JSON has no number for `nan` or `inf`. The text tells, even with
  // -ffast-math.
  static void __write(__writer &__out, _Type __v) {
    char __spelled[__number_bytes];
    const __size __count =
        __out.__h->__spell(__floating, &__v, sizeof __v, __spelled);
    if (__spelled[__count - 1] == 'n')
      __out.__add("\"nan\"");
    else if (__spelled[__count - 1] == 'f')
      __out.__add_string(__spelled, __count);
    else
      __out.__add(__spelled, __count);
  }
}; // namespace __cosmo_eval

template <> struct __codec<float> : __real_number<float, __to_float> {};
template <> struct __codec<double> : __real_number<double, __to_double> {};
template <>
struct __codec<long double> : __real_number<long double, __to_long_double> {};

template <> struct __codec<const char *> {
  static void __describe(__writer &__out) { __out.__add("\"cString\""); }
  static char *__read(__reader &__in) {
    return const_cast<char *>(__in.__string());
  }
  static void __give(__host *__h, const char *__v) {
    __result<const char *>::__put(__h, __v);
  }
  static void __write(__writer &__out, const char *__v) {
    if (__v)
      __out.__add_string(__v, __builtin_strlen(__v));
    else
      __out.__add("null");
  }
};

template <> struct __codec<char *> : __codec<const char *> {};

template <class _Type> struct __string {
  using __is_string = void;
  static void __describe(__writer &__out) { __out.__add("\"string\""); }
  static _Type __read(__reader &__in) {
    __size __count = 0;
    const char *__start = __in.__string(__count);
    return _Type(__start, __count);
  }
  static void __give(__host *__h, const _Type &__v) {
    __h->__give(__text, __v.data(), __v.size());
  }
  static void __write(__writer &__out, const _Type &__v) {
    __out.__add_string(__v.data(), __v.size());
  }
};

template <template <class, class, class> class _String, class _Traits,
          class _Allocator>
struct __codec<_String<char, _Traits, _Allocator>,
               decltype(void(
                   __some<_String<char, _Traits, _Allocator>>().c_str()))>
    : __string<_String<char, _Traits, _Allocator>> {};

template <class _Type>
struct __codec<_Type, decltype(void(sizeof(typename __view<_Type>::__type)))>
    : __string<_Type> {};

// `std::optional`
template <template <class> class _Optional, class _Item>
struct __codec<_Optional<_Item>,
               decltype(void(__some<_Optional<_Item>>().has_value()),
                        __if_codecs<_Item>())>
    : __given_as_json<_Optional<_Item>> {
  static void __describe(__writer &__out) {
    __out.__add("{\"optional\":");
    __codec_of<_Item>::__describe(__out);
    __out.__add("}");
  }
  static _Optional<_Item> __read(__reader &__in) {
    _Optional<_Item> __v;
    if (__in.__number<char>())
      __v.emplace(__codec_of<_Item>::__read(__in));
    return __v;
  }
  static void __write(__writer &__out, const _Optional<_Item> &__v) {
    if (__v.has_value())
      __codec_of<_Item>::__write(__out, *__v);
    else
      __out.__add("null");
  }
};

template <class _Type, class _Item> struct __sequence : __given_as_json<_Type> {
  static void __write(__writer &__out, const _Type &__v) {
    __out.__add("[");
    for (const _Item &__item : __v) {
      __codec_of<_Item>::__write(__out, __item);
      __out.__add(",");
    }
    __out.__close("]");
  }
};

// `std::vector`
template <template <class, class> class _Vector, class _Item, class _Allocator>
struct __codec<_Vector<_Item, _Allocator>,
               decltype(void(__some<_Vector<_Item, _Allocator>>().capacity()),
                        void(sizeof(typename _Allocator::value_type)),
                        __if_codecs<_Item>())>
    : __sequence<_Vector<_Item, _Allocator>, _Item> {
  static void __describe(__writer &__out) {
    __out.__add("{\"list\":");
    __codec_of<_Item>::__describe(__out);
    __out.__add("}");
  }
  static _Vector<_Item, _Allocator> __read(__reader &__in) {
    _Vector<_Item, _Allocator> __v;
    for (__size __left = __in.__number<__size>(); __left > 0; --__left)
      __v.push_back(__codec_of<_Item>::__read(__in));
    return __v;
  }
};

// `std::array`
template <template <class, __size> class _Array, class _Item, __size __count>
struct __codec<_Array<_Item, __count>,
               decltype(void(&_Array<_Item, __count>::fill),
                        __if_codecs<_Item>())>
    : __sequence<_Array<_Item, __count>, _Item> {
  static void __describe(__writer &__out) {
    __out.__add("{\"array\":[");
    __codec_of<_Item>::__describe(__out);
    __out.__add(",");
    __out.__add_number(__unsigned_integer, __count);
    __out.__add("]}");
  }
  static _Array<_Item, __count> __read(__reader &__in) {
    _Array<_Item, __count> __v{};
    for (_Item &__item : __v)
      __item = __codec_of<_Item>::__read(__in);
    return __v;
  }
};

// `std::map` and `std::unordered_map`
template <class _Map>
struct __codec<
    _Map, decltype(typename __codec<typename _Map::key_type>::__is_string(),
                   void(__some<_Map>().at(__some<typename _Map::key_type>())),
                   __if_codecs<typename _Map::mapped_type>())>
    : __given_as_json<_Map> {
  using __keys = __codec<typename _Map::key_type>;
  using __values = __codec_of<typename _Map::mapped_type>;
  static void __describe(__writer &__out) {
    __out.__add("{\"map\":");
    __values::__describe(__out);
    __out.__add("}");
  }
  static _Map __read(__reader &__in) {
    _Map __v;
    for (__size __left = __in.__number<__size>(); __left > 0; --__left) {
      const typename _Map::key_type __key = __keys::__read(__in);
      __v.emplace(__key, __values::__read(__in));
    }
    return __v;
  }
  static void __write(__writer &__out, const _Map &__v) {
    __out.__add("{");
    for (const auto &__member : __v) {
      __keys::__write(__out, __member.first);
      __out.__add(":");
      __values::__write(__out, __member.second);
      __out.__add(",");
    }
    __out.__close("}");
  }
};

// The items of a braced list are evaluated in order.
struct __in_order {
  template <class... _Steps> __in_order(_Steps...) {}
};

template <class... _Types> void __describe_each(__writer &__out) {
  __out.__add("[");
  __in_order{(__codec_of<_Types>::__describe(__out), __out.__add(","), 0)...};
  __out.__close("]");
}

// With this in sight, `get<0>(tuple)` finds `std::get` by its argument.
template <class> void get();

template <class, __size...> struct __indices {};

template <class _Type, class... _Items>
struct __product : __given_as_json<_Type> {
  static void __describe(__writer &__out) {
    __out.__add("{\"tuple\":");
    __typed::__describe_each<_Items...>(__out);
    __out.__add("}");
  }
  static _Type __read(__reader &__in) {
    return _Type{__codec_of<_Items>::__read(__in)...};
  }
  static void __write(__writer &__out, const _Type &__v) {
    __write_each(__out, __v,
                 __make_integer_seq<__indices, __size, sizeof...(_Items)>());
  }
  template <__size... __at>
  static void __write_each(__writer &__out, const _Type &__v,
                           __indices<__size, __at...>) {
    __out.__add("[");
    __in_order{(__codec_of<_Items>::__write(__out, get<__at>(__v)),
                __out.__add(","), 0)...};
    __out.__close("]");
  }
};

// Only `std::pair` and `std::tuple` have a `__type`. A tuple is what
// `std::tuple_cat` leaves as it is.
template <class _Type, class = void> struct __pair_or_tuple {};
template <class _Type>
struct __pair_or_tuple<_Type,
                       decltype(void(sizeof(typename _Type::second_type)))>
    : __only_if<true> {};
template <class _Type>
struct __pair_or_tuple<
    _Type, typename __only_if<__is_same(
               _Type, decltype(tuple_cat(__some<_Type>())))>::__type>
    : __only_if<true> {};

template <template <class...> class _Tuple, class... _Items>
struct __codec<_Tuple<_Items...>,
               decltype(typename __pair_or_tuple<_Tuple<_Items...>>::__type(),
                        __if_codecs<_Items...>())>
    : __product<_Tuple<_Items...>, _Items...> {};

// Its constructor makes the call, so that the arguments are read in order.
template <class _Value, class... _Parameters> struct __caller {
  __caller(__host *__h, _Value (*__entry)(_Parameters...),
           typename __bare<_Parameters>::__type &&...__values) {
    __codec_of<_Value>::__give(
        __h, __entry(static_cast<_Parameters &&>(__values)...));
  }
};

template <class... _Parameters> struct __caller<void, _Parameters...> {
  __caller(__host *__h, void (*__entry)(_Parameters...),
           typename __bare<_Parameters>::__type &&...__values) {
    __entry(static_cast<_Parameters &&>(__values)...);
    __h->__give(__text, "", 0);
  }
};

// What must have a codec, for an entry that returns `_Value`.
template <class _Value> struct __returned {
  using __type = _Value;
};
template <> struct __returned<void> {
  using __type = bool;
};

template <class _Value, class... _Parameters>
__if_codecs<typename __returned<_Value>::__type, _Parameters...>
__call(__host *__h, _Value (*__entry)(_Parameters...)) {
  __writer __question(__h);
  __question.__add("{\"parameters\":");
  __typed::__describe_each<_Parameters...>(__question);
  __question.__add("}");
  __size __count = 0;
  __reader __in = {__h->__ask(__question.__bytes, __question.__used, &__count)};
  __caller<_Value, _Parameters...>{__h, __entry,
                                   __codec_of<_Parameters>::__read(__in)...};
}

} // namespace __typed
} // namespace __cosmo_eval
// NOLINTEND(bugprone-reserved-identifier)

#pragma pop_macro("c_str")
#pragma pop_macro("capacity")
#pragma pop_macro("data")
#pragma pop_macro("emplace")
#pragma pop_macro("fill")
#pragma pop_macro("first")
#pragma pop_macro("get")
#pragma pop_macro("second")
#pragma pop_macro("size")
