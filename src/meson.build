# These files reach the operating system, the network and the device drivers only through
# system_sources, which the simulation replaces.
protocol_sources = files(
  'am/am.c',
  'am/outbox.c',
  'am/serve.c',
  'api/memory.c',
  'api/message.c',
  'api/peer.c',
  'api/rma.c',
  'api/runtime.c',
  'channel/credit.c',
  'channel/pack.c',
  'channel/receive.c',
  'channel/send.c',
  'channel/send_window.c',
  'core/dial.c',
  'core/dispatch.c',
  'core/drain.c',
  'core/lifecycle.c',
  'core/listener.c',
  'core/mapped.c',
  'core/resolver.c',
  'mem/atomics.c',
  'mem/devices.c',
  'mem/dmabuf.c',
  'mem/driver.c',
  'mem/flushes.c',
  'mem/mapping.c',
  'mem/mr.c',
  'mem/nearness.c',
  'mem/regions.c',
  'mem/staging.c',
  'peer/budget.c',
  'peer/completions.c',
  'peer/control.c',
  'peer/liveness.c',
  'peer/op_queue.c',
  'peer/ordering.c',
  'peer/pairing.c',
  'peer/paths.c',
  'peer/peer.c',
  'peer/sharing.c',
  'rail/rails.c',
  'rail/reach.c',
  'rma/emulated.c',
  'rma/grants.c',
  'rma/mapped.c',
  'rma/native.c',
  'rma/pairs.c',
  'rma/rkeys.c',
  'rma/rma.c',
  'rma/spans.c',
  'rma/strided.c',
  'rma/traffic.c',
  'rma/transfer.c',
  'runtime/acceptor.c',
  'runtime/entropy.c',
  'runtime/error.c',
  'runtime/forks.c',
  'runtime/lock.c',
  'runtime/log.c',
  'runtime/loop.c',
  'runtime/memfd.c',
  'runtime/op.c',
  'runtime/pool.c',
  'runtime/progress_thread.c',
  'runtime/ranges.c',
  'runtime/settings.c',
  'runtime/table.c',
  'runtime/timers.c',
  'runtime/values.c',
  'runtime/waits.c',
  'topology/pages.c',
  'topology/pci.c',
  'topology/topology.c',
  'wire/address.c',
  'wire/datagram.c',
  'wire/frame.c',
  'wire/handshake.c',
  'wire/key.c',
)

system_sources = files(
  'api/info.c',
  'api/topology.c',
  'mem/cuda.c',
  'mem/gaudi.c',
  'peer/socket.c',
  'rail/fabric/av.c',
  'rail/fabric/connected.c',
  'rail/fabric/connectionless.c',
  'rail/fabric/discovery.c',
  'rail/fabric/fabric.c',
  'rail/fabric/interfaces.c',
  'rail/fabric/link.c',
  'rail/fabric/location.c',
  'rail/fabric/loopback.c',
  'rail/fabric/memory.c',
  'rail/fabric/nics.c',
  'rail/fabric/packets.c',
  'rail/fabric/progress.c',
  'rail/fabric/provider.c',
  'rail/fabric/rdma_cm.c',
  'rail/fabric/tcp_faults.c',
  'rail/fabric/tcp_guard.c',
  'rail/fabric/tcp_sockets.c',
  'rail/local/hello.c',
  'rail/local/link.c',
  'rail/local/local.c',
  'rail/local/ring.c',
  'rail/local/sharing.c',
  'rail/socket/socket.c',
  'rail/survey.c',
  'runtime/backend_epoll.c',
  'runtime/backend_uring.c',
  'runtime/clock.c',
  'runtime/heap.c',
  'runtime/reactor.c',
  'runtime/tcp.c',
)

private_include = include_directories('.')
hwloc_dep = dependency('hwloc', version: '>=2.5')
sodium_dep = dependency('libsodium')
fabric_dep = dependency('libfabric', version: '>=1.17')
uring_dep = dependency('liburing', version: '>=2.3')
library_deps = [fabric_dep, uring_dep, hwloc_dep, sodium_dep, threads_dep]

# A vendor's libfabric, as in /opt, must not give way to the system's once fabrt is installed.
fabric_libdir = fabric_dep.get_variable(pkgconfig: 'libdir', default_value: '/usr/lib')
fabric_rpath = get_option('rpath') and not fabric_libdir.startswith('/usr/lib') ? fabric_libdir : ''

# A small operation passes through a dozen files. Inlining across them saves a third of its time.
whole_program = []
whole_object = []
if cc.get_id() == 'gcc' and get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none'
  # FAST_PATH cannot inline a function that GCC has merged with an identical one.
  whole_program = ['-flto=auto', '-fno-plt', '-fno-ipa-icf']
  # GCC would clear a result with `rep stos`, whose start alone is a tenth of a small operation.
  whole_program += cc.get_supported_arguments('-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign')
  whole_object = ['-flinker-output=nolto-rel']
endif

fabrt_shared = shared_library('fabrt', protocol_sources, system_sources,
  include_directories: [public_include, private_include],
  dependencies: library_deps,
  c_args: [whole_program, '-DLIBURING_BUILT_ON="@0@"'.format(uring_dep.version())],
  gnu_symbol_visibility: 'hidden',
  # nodelete: the fork handler, and a name look-up that has been abandoned, outlive dlclose.
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'fabrt.map', '-Wl,-z,nodelete',
              whole_program],
  link_depends: 'fabrt.map',
  version: meson.project_version(),
  install: not for_wheel,
  install_rpath: fabric_rpath,
)

# An archive ignores visibility, so the library's internal symbols could clash with a program's.
# objcopy can make them local only after the objects have been linked into one.
joined_object = custom_target('joined',
  input: fabrt_shared.extract_all_objects(recursive: false),
  output: 'joined.o',
  command: [cc.cmd_array(), whole_program, whole_object, '-r', '-nostdlib', '-o', '@OUTPUT@', '@INPUT@'],
)
sealed_object = custom_target('sealed',
  input: joined_object,
  output: 'fabrt.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
fabrt_static = static_library('fabrt', sealed_object, link_language: 'c', install: not for_wheel)

fabrt_dep = declare_dependency(link_with: fabrt_shared, include_directories: public_include)
links_of_static = []
foreach dep : library_deps
  links_of_static += dep.partial_dependency(link_args: true, links: true)
endforeach
fabrt_static_dep = declare_dependency(link_with: fabrt_static, include_directories: public_include,
  dependencies: links_of_static,
)

# For a parent project. The first override also serves a dependency() that has no `static` argument.
foreach static : get_option('default_library') == 'static' ? [true, false] : [false, true]
  meson.override_dependency('fabrt', static ? fabrt_static_dep : fabrt_dep, static: static)
endforeach

if not for_wheel
  import('pkgconfig').generate(fabrt_shared,
    description: 'Calls, remote memory and atomics over libfabric, with completion callbacks',
    libraries_private: ['-lfabric', '-luring', '-lhwloc', '-lsodium', '-pthread'],
    libraries: with_rpath ? ['-Wl,-rpath,${libdir}'] : [],
  )
endif
