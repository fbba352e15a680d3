# A sanitized library needs its sanitizer's runtime, which a user's program would not link.
if get_option('b_sanitize') == 'none'
  test('package', find_program('check'),
    args: [meson.project_source_root(), meson.project_build_root()],
    env: {'FABRT_PROVIDER': 'tcp', 'IPATH_NO_BACKTRACE': '1'},
    depends: [fabrt_shared, fabrt_static, get_option('tools') ? fabrt_tool : []],
    suite: 'package',
    timeout: 120,
  )

  test('manual', find_program('manual'),
    args: [meson.project_source_root(), meson.project_build_root() / 'src'],
    env: tcp_env,
    depends: fabrt_shared,
    suite: 'package',
    timeout: 300,
  )
endif
