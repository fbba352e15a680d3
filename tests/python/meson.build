python_env = tcp_env + {
  'PYTHONPATH': python_path,
  'PYTHONDONTWRITEBYTECODE': '1',
  'CUDA_STANDIN': standin_path / 'libcuda.so.1',
}
pytest_args = [meson.current_source_dir(), '--quiet', '-m', 'not torch and not minute']

# The interpreter is not sanitized, so it must load the sanitizer's runtime first.
if get_option('b_sanitize').startswith('address') and cc.get_id() == 'gcc'
  python_env += {
    'LD_PRELOAD': run_command(cc.cmd_array(), '-print-file-name=libasan.so', check: true).stdout().strip(),
    'ASAN_OPTIONS': 'detect_leaks=0',
    'PYTHONMALLOC': 'malloc',
  }
  # A child that is forked beside other threads can find the sanitizer's allocator locked.
  pytest_args += ['-k', 'not test_manual and not forked_child']
elif get_option('b_sanitize') != 'none'
  subdir_done()
endif

if has_python_package and run_command(python, '-c', 'import numpy, pytest, uvloop', check: false).returncode() == 0
  test('pytest', python,
    args: ['-m', 'pytest', pytest_args],
    env: python_env,
    depends: [python_package, standin_libraries],
    suite: 'python',
    timeout: 600,
  )
else
  missing = '-Dtest_python needs Python 3.11 or later, with its headers, numpy, pytest and uvloop'
  test('pytest', find_program('sh'), args: ['-c', 'echo "$0"; exit 77', missing], suite: 'python')
endif
