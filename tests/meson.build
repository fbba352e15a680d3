subdir('support')
subdir('standins')
subdir('strict')

tcp_env = {'FABRT_PROVIDER': 'tcp', 'IPATH_NO_BACKTRACE': '1'}
# Before 1.18 this is tcp;ofi_rxm. By default that takes 68 MiB for an endpoint, and spins for up to
# 10 ms on each connection.
connectionless_tcp_env = tcp_env + {
  'FABRT_ENDPOINT': 'rdm',
  'FI_OFI_RXM_MSG_RX_SIZE': '128',
  'FI_OFI_RXM_CM_PROGRESS_INTERVAL': '100',
}

# A variant in the suite `exhaustive` only combines values that other variants have too: of the
# provider, endpoint type, rma, reactor, number of rails and device path. CI leaves that suite out
# under ASan and on libfabric 2.6.
subdir('contract')
subdir('device')
subdir('fault')
subdir('local')
subdir('loops')
subdir('network')
subdir('programs')
subdir('package')
subdir('python')
subdir('rails')
subdir('rdma')
subdir('scripts')
subdir('services')
subdir('sim')
subdir('threads')
subdir('topology')
subdir('unit')
