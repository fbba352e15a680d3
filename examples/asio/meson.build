# This is the only C++ program. It is left out if the compiler lacks coroutines, or Asio is missing.
asio_client = []

if add_languages('cpp', native: false, required: needed_by_tests)
  cpp = meson.get_compiler('cpp')
  if cpp.has_header_symbol('asio/detail/config.hpp', 'ASIO_HAS_CO_AWAIT',
    args: '-std=c++20',
    required: needed_by_tests,
  )
    asio_client += executable('asio-client', 'client.cpp',
      # ThreadSanitizer does not understand Asio's fences, and GCC warns about that.
      cpp_args: cpp.get_supported_arguments('-Wno-tsan'),
      override_options: ['cpp_std=c++20'],
      dependencies: [fabrt_dep, threads_dep],
    )
  endif
endif
