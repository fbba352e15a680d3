# These variants need the guest of scripts/test-rdma, and are skipped elsewhere.
rdma = executable('rdma', 'auto.c', 'cabling.c', 'rails.c', 'stopped.c',
  get_option('tools') ? 'bench.c' : [],
  link_with: rails_tools,
  dependencies: harness_dep,
)

guest_env = {'NEEDS_RDMA_GUEST': '1', 'IPATH_NO_BACKTRACE': '1', 'FABRT_PROVIDER': 'verbs'}

# These scenarios share the cables, so they run one at a time.
test('nics', find_program('with-cables'),
  suite: 'rdma',
  args: [rdma, '--jobs', '1'],
  env: guest_env + (get_option('tools') ? {'PROGRAM_TOOL': fabrt_tool.full_path()} : {}),
  depends: test_target,
  timeout: 600,
)

# One of these scenarios removes an address, so they get cables of their own.
test('the verbs provider', find_program('with-cables'),
  suite: 'rdma',
  args: [
    executable('provider', 'cabling.c', 'provider.c', link_with: rails_tools,
      dependencies: harness_dep,
    ),
    '--jobs', '1',
  ],
  env: guest_env,
  depends: test_target,
  timeout: 600,
)

dmabuf_env = environment(device_env + guest_env + staged)
dmabuf_env.prepend('LD_LIBRARY_PATH', standin_path)
test('dmabuf', device_tests,
  suite: 'rdma',
  args: [
    '--jobs', '1',
    '--filter', '@(regions/a_dmabuf*|transfers/vectors_*|transfers/are_visible_*)',
  ],
  env: dmabuf_env,
  depends: [device_target, standin_libraries],
  timeout: 600,
)

# The guest takes seconds for each scenario, so CI runs these, which depend most on the provider.
core_scenarios = {
  'contract': [
    'access/a_revoked_key_*',
    'access/nothing_reaches_past_*',
    'addresses/ipv6_works_beside_ipv4',
    'atomics/every_kind_works_at_both_widths',
    'batching/small_operations_allocate_nothing_*',
    'fence/a_message_or_an_atomic_sees_*',
    'flush/waits_for_all_that_came_before_*',
    'info/a_survey_tells_what_is_native',
    'messages/arrive_whole_at_every_size_*',
    'messages/keep_their_order_*',
    'model/*',
    'notify/comes_once_after_the_last_byte_*',
    'pages/each_layers_pages_move_*',
    'peers/a_killed_one_*',
    'reactor/an_edge_triggered_host_loop_*',
    'reactor/an_idle_server_sleeps',
  ],
  'fault': [
    'cancel/a_transfer_ends_once_*',
    'close/in_the_middle_of_any_transfer_*',
    'deregister/cuts_off_a_peers_transfer_*',
    'deregister/shuts_out_a_stopped_writer',
    'fence/behind_a_write_whose_key_is_revoked_*',
    'handshake/a_link_needs_*',
    'kill/in_the_middle_of_*',
    'notify/of_a_cancelled_write_*',
    'restart/on_the_same_port_*',
    'silence/a_woken_peer_cannot_go_on_writing_*',
    'silence/ends_each_operation_once_*',
  ],
}

# The guest has neither the memory nor the speed for these.
too_large = ['transfers/*_4_gib*', 'scale/*', 'malformed/more_header_only_*']

# docs/providers.md says why soft-RoCE needs FI_UNIVERSE_SIZE and FI_OFI_RXM_USE_SRX. An endpoint of
# rxm is slow to open in the guest, so this variant has one rail.
rdm_env = {
  'FABRT_ENDPOINT': 'rdm',
  'FI_VERBS_DEVICE_NAME': 'rxe0',
  'FI_UNIVERSE_SIZE': '16',
  'FI_OFI_RXM_USE_SRX': '1',
  'FI_OFI_RXM_MSG_RX_SIZE': '128',
}
rdm_scenarios = {'contract': ['notify/comes_once_after_the_last_byte_*', 'peers/a_killed_one_*']}

foreach name, variant : {
  'provider=verbs': [{}, core_scenarios],
  'endpoint=rdm': [rdm_env, rdm_scenarios],
  'provider=auto': [{'FABRT_PROVIDER': 'auto'}, {'contract': ['model/*']}],
}
  foreach suite, program : {'contract': contract, 'fault': fault}
    core = variant[1].get(suite, [])
    options = {
      'env': guest_env + variant[0],
      'depends': [test_target, fault_parent, fault_clients],
      'timeout': 3600,
    }
    if core.length() > 0
      test('@0@ @1@, core'.format(suite, name), program,
        suite: 'rdma',
        args: ['--jobs', '2', '--filter', '@(' + '|'.join(core) + ')'],
        kwargs: options,
      )
    endif
    test('@0@ @1@, rest'.format(suite, name), program,
      suite: ['rdma', 'exhaustive'],
      args: ['--jobs', '2', '--filter', '!(' + '|'.join(core + too_large) + ')'],
      kwargs: options,
    )
  endforeach
endforeach
