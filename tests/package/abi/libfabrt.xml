<abi-corpus version='2.1' soname='libfabrt.so.0'>
<elf-function-symbols>
<elf-symbol name='fabrt_after' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_alloc' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_atomic' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_call' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_cancel' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_close' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_connect' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_deregister' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_disconnect' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_drain' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_error' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_fd' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_flush' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_key' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_listen' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_off_event' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_on_event' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_on_log' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_open' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_open_with_log' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_address' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_attach' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_describe' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_pause' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_resume' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_stats' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peer_watch' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_peers' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_ping' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_post' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_read' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_read_pages' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_read_strided' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_readv' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_ready' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_register' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_register_on' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_reply' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_request_attach' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_run' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_send' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_serve' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_set_error' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_stats' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_step' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_stop' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_survey' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_topology' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_topology_of' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_unlisten' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_version' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_window' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_write' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_write_pages' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_write_strided' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
<elf-symbol name='fabrt_writev' version='FABRT_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes' />
</elf-function-symbols>
<abi-instr address-size='64' path='fabrt'>
<array-type-def dimensions='1' type-id='b96825af' size-in-bits='384' id='17beb8d0'>
<subrange length='48' type-id='f0981eec' id='8f6d2a81' />
</array-type-def>
<array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='128' id='c1c22e6c'>
<subrange length='2' type-id='f0981eec' id='52efc4ef' />
</array-type-def>
<array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='192' id='c5bff621'>
<subrange length='3' type-id='f0981eec' id='56f209d2' />
</array-type-def>
<class-decl name='fabrt' is-struct='yes' visibility='default' id='0de5c0c8' is-declaration-only='yes'>
      </class-decl>
<class-decl name='fabrt_atomic' size-in-bits='256' is-struct='yes' visibility='default' id='bd620350'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='kind' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='32'>
<var-decl name='width' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='operand' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='expected' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='reserved' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_connection' size-in-bits='640' is-struct='yes' visibility='default' id='68c665a9'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='provider' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='endpoint' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='rails' type-id='a6798dcc' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='rail_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='far_rail_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='link_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='fallback' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='name' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='runtime_id' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='576'>
<var-decl name='outgoing' type-id='95e97e5e' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_device' size-in-bits='320' is-struct='yes' visibility='default' id='85b7afc3'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='kind' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='32'>
<var-decl name='numa_node' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='pci' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='name' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='rails' type-id='a6798dcc' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='rail_count' type-id='b59d7dce' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_finding' size-in-bits='704' is-struct='yes' visibility='default' id='163df8f6'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='kind' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='32'>
<var-decl name='status' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='detail' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='name' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='version' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='endpoint' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='pci' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='native' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='416'>
<var-decl name='pins' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='native_from' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='why_staged' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='576'>
<var-decl name='value' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='640'>
<var-decl name='source' type-id='80f4b756' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_key_t' size-in-bits='384' is-struct='yes' naming-typedef-id='2c47c2d8' visibility='default' id='511925b7'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='bytes' type-id='17beb8d0' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_layer' size-in-bits='320' is-struct='yes' visibility='default' id='17a2dc46'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='mem' type-id='46579846' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='addr' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='key' type-id='d0547306' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='offset' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='reserved' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_layout' size-in-bits='192' is-struct='yes' visibility='default' id='a569000f'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='pages' type-id='a6798dcc' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='page_stride' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='slice_stride' type-id='b59d7dce' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_mem_t' size-in-bits='64' is-struct='yes' naming-typedef-id='46579846' visibility='default' id='cb9ecb55'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='id' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_message' size-in-bits='448' is-struct='yes' visibility='default' id='1ad6bd34'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='rt' type-id='421cc693' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='peer' type-id='808701ab' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='peer_data' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='method' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='224'>
<var-decl name='timeout_ms' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='request' type-id='f3e0470e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='data' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='len' type-id='b59d7dce' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_op' size-in-bits='512' is-struct='yes' visibility='default' id='fffefdfa'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='done' type-id='8e2afe79' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='arg' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='flags' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='160'>
<var-decl name='timeout_ms' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='notify' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='ticket' type-id='60547374' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='reserved' type-id='c1c22e6c' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='after' type-id='c04be543' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_pages' size-in-bits='832' is-struct='yes' visibility='default' id='440c006f'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='mem' type-id='46579846' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='addr' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='local' type-id='a6798dcc' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='key' type-id='d0547306' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='offset' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='remote' type-id='a6798dcc' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='page_size' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='local_stride' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='576'>
<var-decl name='remote_stride' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='640'>
<var-decl name='reserved' type-id='c5bff621' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_peer_t' size-in-bits='64' is-struct='yes' naming-typedef-id='808701ab' visibility='default' id='cdd50192'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='id' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_region' size-in-bits='512' is-struct='yes' visibility='default' id='bfea1dcd'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='addr' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='len' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='access' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='160'>
<var-decl name='kind' type-id='8f92235e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='device' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='224'>
<var-decl name='dmabuf_fd' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='dmabuf_offset' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='reserved' type-id='c5bff621' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_request_t' size-in-bits='64' is-struct='yes' naming-typedef-id='f3e0470e' visibility='default' id='48b636c9'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='id' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_result' size-in-bits='768' is-struct='yes' visibility='default' id='dbbf9c14'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='rt' type-id='421cc693' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='status' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='96'>
<var-decl name='in_doubt' type-id='95e97e5e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='detail' type-id='80f4b756' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='peer' type-id='808701ab' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='peer_data' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='op_arg' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='384'>
<var-decl name='value' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='448'>
<var-decl name='data' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='len' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='576'>
<var-decl name='request' type-id='f3e0470e' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='640'>
<var-decl name='bytes' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='704'>
<var-decl name='elapsed_ns' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_segment' size-in-bits='384' is-struct='yes' visibility='default' id='61d2eb76'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='mem' type-id='46579846' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='addr' type-id='eaa32e2f' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='len' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='key' type-id='d0547306' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='offset' type-id='9c313c2d' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='reserved' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_strided' size-in-bits='896' is-struct='yes' visibility='default' id='b33d3a84'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='layers' type-id='3d0bf9b8' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='64'>
<var-decl name='layer_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='128'>
<var-decl name='page_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='192'>
<var-decl name='slice_count' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='256'>
<var-decl name='slice_size' type-id='b59d7dce' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='320'>
<var-decl name='local' type-id='20dc58f9' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='512'>
<var-decl name='remote' type-id='20dc58f9' visibility='default' />
</data-member>
<data-member access='public' layout-offset-in-bits='704'>
<var-decl name='reserved' type-id='c5bff621' visibility='default' />
</data-member>
</class-decl>
<class-decl name='fabrt_ticket_t' size-in-bits='64' is-struct='yes' naming-typedef-id='c04be543' visibility='default' id='e315bdbe'>
<data-member access='public' layout-offset-in-bits='0'>
<var-decl name='id' type-id='9c313c2d' visibility='default' />
</data-member>
</class-decl>
<enum-decl name='fabrt_event_t' naming-typedef-id='50ceb67f' id='cacf5e5b'>
<underlying-type type-id='9cac1fee' />
<enumerator name='FABRT_EVENT_PEER_UP' value='1' />
<enumerator name='FABRT_EVENT_PEER_DOWN' value='2' />
<enumerator name='FABRT_EVENT_WRITABLE' value='3' />
<enumerator name='FABRT_EVENT_NOTIFY' value='4' />
<enumerator name='FABRT_EVENT_ERROR' value='5' />
<enumerator name='FABRT_EVENT_RAIL_DOWN' value='6' />
<enumerator name='FABRT_EVENT_RAIL_UP' value='7' />
<enumerator name='FABRT_EVENT_GIVEN_UP' value='8' />
</enum-decl>
<function-decl name='fabrt_after' mangled-name='fabrt_after' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_after@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='9c313c2d' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_alloc' mangled-name='fabrt_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_alloc@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='b59d7dce' />
<parameter type-id='8f92235e' />
<parameter type-id='63e171df' />
<parameter type-id='ddd943b5' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_atomic' mangled-name='fabrt_atomic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_atomic@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='5fcc4944' />
<parameter type-id='d0547306' />
<parameter type-id='9c313c2d' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_call' mangled-name='fabrt_call' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_call@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='8f92235e' />
<parameter type-id='eaa32e2f' />
<parameter type-id='b59d7dce' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_cancel' mangled-name='fabrt_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_cancel@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='c04be543' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_close' mangled-name='fabrt_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_close@@FABRT_0.1'>
<parameter type-id='421cc693' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_connect' mangled-name='fabrt_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_connect@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='80f4b756' />
<parameter type-id='66637700' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_deregister' mangled-name='fabrt_deregister' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_deregister@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='46579846' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_disconnect' mangled-name='fabrt_disconnect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_disconnect@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_drain' mangled-name='fabrt_drain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_drain@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_error' mangled-name='fabrt_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_error@@FABRT_0.1'>
<return type-id='80f4b756' />
</function-decl>
<function-decl name='fabrt_fd' mangled-name='fabrt_fd' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_fd@@FABRT_0.1'>
<parameter type-id='421cc693' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_flush' mangled-name='fabrt_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_flush@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_key' mangled-name='fabrt_key' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_key@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='46579846' />
<parameter type-id='74e2746f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_listen' mangled-name='fabrt_listen' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_listen@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='80f4b756' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_off_event' mangled-name='fabrt_off_event' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_off_event@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='4695bc61' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_on_event' mangled-name='fabrt_on_event' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_on_event@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='4695bc61' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_on_log' mangled-name='fabrt_on_log' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_on_log@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='03e976a4' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_open' mangled-name='fabrt_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_open@@FABRT_0.1'>
<parameter type-id='cc4cd53b' />
<parameter type-id='80f4b756' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_open_with_log' mangled-name='fabrt_open_with_log' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_open_with_log@@FABRT_0.1'>
<parameter type-id='cc4cd53b' />
<parameter type-id='80f4b756' />
<parameter type-id='03e976a4' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_address' mangled-name='fabrt_peer_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_address@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='26a90f95' />
<parameter type-id='b59d7dce' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_attach' mangled-name='fabrt_peer_attach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_attach@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_describe' mangled-name='fabrt_peer_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_describe@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='cd629e49' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_pause' mangled-name='fabrt_peer_pause' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_pause@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_resume' mangled-name='fabrt_peer_resume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_resume@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_stats' mangled-name='fabrt_peer_stats' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_stats@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='b06bf047' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peer_watch' mangled-name='fabrt_peer_watch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peer_watch@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='8f92235e' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_peers' mangled-name='fabrt_peers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_peers@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='2f99a86d' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_ping' mangled-name='fabrt_ping' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_ping@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_post' mangled-name='fabrt_post' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_post@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='8e2afe79' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_read' mangled-name='fabrt_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_read@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='eaa32e2f' />
<parameter type-id='b59d7dce' />
<parameter type-id='d0547306' />
<parameter type-id='9c313c2d' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_read_pages' mangled-name='fabrt_read_pages' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_read_pages@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='a3ff5a87' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_read_strided' mangled-name='fabrt_read_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_read_strided@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='82ef3bfa' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_readv' mangled-name='fabrt_readv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_readv@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='f15e363c' />
<parameter type-id='b59d7dce' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_ready' mangled-name='fabrt_ready' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_ready@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='95e97e5e' />
<parameter type-id='95e97e5f' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_register' mangled-name='fabrt_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_register@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='561d7203' />
<parameter type-id='ddd943b5' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_register_on' mangled-name='fabrt_register_on' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_register_on@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='561d7203' />
<parameter type-id='a6798dcc' />
<parameter type-id='b59d7dce' />
<parameter type-id='ddd943b5' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_reply' mangled-name='fabrt_reply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_reply@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='f3e0470e' />
<parameter type-id='8f92235e' />
<parameter type-id='eaa32e2f' />
<parameter type-id='b59d7dce' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_request_attach' mangled-name='fabrt_request_attach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_request_attach@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='f3e0470e' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_run' mangled-name='fabrt_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_run@@FABRT_0.1'>
<parameter type-id='421cc693' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_send' mangled-name='fabrt_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_send@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='8f92235e' />
<parameter type-id='eaa32e2f' />
<parameter type-id='b59d7dce' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_serve' mangled-name='fabrt_serve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_serve@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='8f92235e' />
<parameter type-id='0e70966d' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_set_error' mangled-name='fabrt_set_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_set_error@@FABRT_0.1'>
<parameter type-id='80f4b756' />
<return type-id='48b5725f' />
</function-decl>
<function-decl name='fabrt_stats' mangled-name='fabrt_stats' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_stats@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='24bb35bd' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_step' mangled-name='fabrt_step' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_step@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='95e97e5e' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_stop' mangled-name='fabrt_stop' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_stop@@FABRT_0.1'>
<parameter type-id='421cc693' />
<return type-id='48b5725f' />
</function-decl>
<function-decl name='fabrt_survey' mangled-name='fabrt_survey' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_survey@@FABRT_0.1'>
<parameter type-id='80f4b756' />
<parameter type-id='2c96a006' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_topology' mangled-name='fabrt_topology' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_topology@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='64e21cbb' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_topology_of' mangled-name='fabrt_topology_of' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_topology_of@@FABRT_0.1'>
<parameter type-id='80f4b756' />
<parameter type-id='13956559' />
<parameter type-id='b59d7dce' />
<parameter type-id='64e21cbb' />
<parameter type-id='eaa32e2f' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_unlisten' mangled-name='fabrt_unlisten' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_unlisten@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='95e97e5e' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_version' mangled-name='fabrt_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_version@@FABRT_0.1'>
<return type-id='80f4b756' />
</function-decl>
<function-decl name='fabrt_window' mangled-name='fabrt_window' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_window@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='46579846' />
<parameter type-id='9c313c2d' />
<parameter type-id='b59d7dce' />
<parameter type-id='8f92235e' />
<parameter type-id='ddd943b5' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_write' mangled-name='fabrt_write' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_write@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='eaa32e2f' />
<parameter type-id='b59d7dce' />
<parameter type-id='d0547306' />
<parameter type-id='9c313c2d' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_write_pages' mangled-name='fabrt_write_pages' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_write_pages@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='a3ff5a87' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_write_strided' mangled-name='fabrt_write_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_write_strided@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='82ef3bfa' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-decl name='fabrt_writev' mangled-name='fabrt_writev' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='fabrt_writev@@FABRT_0.1'>
<parameter type-id='421cc693' />
<parameter type-id='808701ab' />
<parameter type-id='f15e363c' />
<parameter type-id='b59d7dce' />
<parameter type-id='dd1f76b6' />
<return type-id='95e97e5e' />
</function-decl>
<function-type size-in-bits='64' id='3c0b89b7'>
<parameter type-id='eaa32e2f' />
<parameter type-id='e042ac88' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='43a7198d'>
<parameter type-id='eaa32e2f' />
<parameter type-id='50ceb67f' />
<parameter type-id='eaa4f31c' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='532a32b6'>
<parameter type-id='eaa32e2f' />
<parameter type-id='63807b67' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='56a835d8'>
<parameter type-id='eaa32e2f' />
<parameter type-id='270c59f5' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='5e6d21a3'>
<parameter type-id='eaa32e2f' />
<parameter type-id='eaa4f31c' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='60d93f92'>
<parameter type-id='eaa32e2f' />
<parameter type-id='95e97e5e' />
<parameter type-id='80f4b756' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='9c616f09'>
<parameter type-id='eaa32e2f' />
<parameter type-id='cc05c436' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='b410ab09'>
<parameter type-id='eaa32e2f' />
<parameter type-id='808701ab' />
<parameter type-id='eaa32e2f' />
<return type-id='48b5725f' />
</function-type>
<function-type size-in-bits='64' id='b82c546b'>
<parameter type-id='eaa32e2f' />
<parameter type-id='80f4b756' />
<parameter type-id='9c313c2d' />
<return type-id='48b5725f' />
</function-type>
<pointer-type-def type-id='60d93f92' size-in-bits='64' id='03e976a4' />
<pointer-type-def type-id='56a835d8' size-in-bits='64' id='04c39eba' />
<pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559' />
<pointer-type-def type-id='9c616f09' size-in-bits='64' id='1f153d05' />
<pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95' />
<pointer-type-def type-id='76ab8b7d' size-in-bits='64' id='270c59f5' />
<pointer-type-def type-id='b410ab09' size-in-bits='64' id='2f99a86d' />
<pointer-type-def type-id='68b51242' size-in-bits='64' id='3d0bf9b8' />
<pointer-type-def type-id='68265978' size-in-bits='64' id='421cc693' />
<pointer-type-def type-id='0ef0d3fb' size-in-bits='64' id='561d7203' />
<pointer-type-def type-id='fd966c06' size-in-bits='64' id='5fcc4944' />
<pointer-type-def type-id='c04be543' size-in-bits='64' id='60547374' />
<pointer-type-def type-id='e5561377' size-in-bits='64' id='63807b67' />
<pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df' />
<pointer-type-def type-id='808701ab' size-in-bits='64' id='66637700' />
<pointer-type-def type-id='43a7198d' size-in-bits='64' id='69764c71' />
<pointer-type-def type-id='2c47c2d8' size-in-bits='64' id='74e2746f' />
<pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756' />
<pointer-type-def type-id='211fb874' size-in-bits='64' id='82ef3bfa' />
<pointer-type-def type-id='3cebab97' size-in-bits='64' id='a3ff5a87' />
<pointer-type-def type-id='b9930aae' size-in-bits='64' id='a6798dcc' />
<pointer-type-def type-id='b82c546b' size-in-bits='64' id='b06bf047' />
<pointer-type-def type-id='ce842498' size-in-bits='64' id='cc05c436' />
<pointer-type-def type-id='421cc693' size-in-bits='64' id='cc4cd53b' />
<pointer-type-def type-id='e7573c88' size-in-bits='64' id='d0547306' />
<pointer-type-def type-id='427d3818' size-in-bits='64' id='dd1f76b6' />
<pointer-type-def type-id='46579846' size-in-bits='64' id='ddd943b5' />
<pointer-type-def type-id='c9129672' size-in-bits='64' id='e042ac88' />
<pointer-type-def type-id='532a32b6' size-in-bits='64' id='e4a2e100' />
<pointer-type-def type-id='3c0b89b7' size-in-bits='64' id='e5cebefb' />
<pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f' />
<pointer-type-def type-id='d382a1de' size-in-bits='64' id='eaa4f31c' />
<pointer-type-def type-id='a302c67e' size-in-bits='64' id='f15e363c' />
<pointer-type-def type-id='5e6d21a3' size-in-bits='64' id='fff193ff' />
<qualified-type-def type-id='c1cc546b' const='yes' id='0ef0d3fb' />
<qualified-type-def type-id='10a5b104' const='yes' id='211fb874' />
<qualified-type-def type-id='5605b787' const='yes' id='3cebab97' />
<qualified-type-def type-id='0b7bb5c8' const='yes' id='427d3818' />
<qualified-type-def type-id='afe13d32' const='yes' id='68b51242' />
<qualified-type-def type-id='6f7d2dad' const='yes' id='76ab8b7d' />
<qualified-type-def type-id='a84c031d' const='yes' id='9b45d938' />
<qualified-type-def type-id='baf8762e' const='yes' id='a302c67e' />
<qualified-type-def type-id='8f92235e' const='yes' id='b9930aae' />
<qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9' />
<qualified-type-def type-id='d55c9822' const='yes' id='c9129672' />
<qualified-type-def type-id='2603f888' const='yes' id='ce842498' />
<qualified-type-def type-id='8a7df6ee' const='yes' id='d382a1de' />
<qualified-type-def type-id='2c3d5067' const='yes' id='e5561377' />
<qualified-type-def type-id='2c47c2d8' const='yes' id='e7573c88' />
<qualified-type-def type-id='5ee47cf6' const='yes' id='fd966c06' />
<type-decl name='char' size-in-bits='8' id='a84c031d' />
<type-decl name='int' size-in-bits='32' id='95e97e5e' />
<type-decl name='short int' size-in-bits='16' id='95e97e5f' />
<type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee' />
<type-decl name='unsigned char' size-in-bits='8' id='002ac4a6' />
<type-decl name='unsigned int' size-in-bits='32' id='f0981eeb' />
<type-decl name='unsigned long int' size-in-bits='64' id='f0981eec' />
<type-decl name='void' id='48b5725f' />
<typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c' />
<typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f' />
<typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389' />
<typedef-decl name='counter_fn' type-id='b06bf047' id='24bb35bd' />
<typedef-decl name='fabrt_atomic_t' type-id='bd620350' id='5ee47cf6' />
<typedef-decl name='fabrt_connection_fn' type-id='e4a2e100' id='cd629e49' />
<typedef-decl name='fabrt_connection_t' type-id='68c665a9' id='2c3d5067' />
<typedef-decl name='fabrt_device_fn' type-id='04c39eba' id='64e21cbb' />
<typedef-decl name='fabrt_device_t' type-id='85b7afc3' id='6f7d2dad' />
<typedef-decl name='fabrt_done_fn' type-id='fff193ff' id='8e2afe79' />
<typedef-decl name='fabrt_event_fn' type-id='69764c71' id='4695bc61' />
<typedef-decl name='fabrt_event_t' type-id='cacf5e5b' id='50ceb67f' />
<typedef-decl name='fabrt_finding_fn' type-id='e5cebefb' id='2c96a006' />
<typedef-decl name='fabrt_finding_t' type-id='163df8f6' id='d55c9822' />
<typedef-decl name='fabrt_handler_fn' type-id='1f153d05' id='0e70966d' />
<typedef-decl name='fabrt_key_t' type-id='511925b7' id='2c47c2d8' />
<typedef-decl name='fabrt_layer_t' type-id='17a2dc46' id='afe13d32' />
<typedef-decl name='fabrt_layout_t' type-id='a569000f' id='20dc58f9' />
<typedef-decl name='fabrt_mem_t' type-id='cb9ecb55' id='46579846' />
<typedef-decl name='fabrt_message_t' type-id='1ad6bd34' id='2603f888' />
<typedef-decl name='fabrt_op_t' type-id='fffefdfa' id='0b7bb5c8' />
<typedef-decl name='fabrt_pages_t' type-id='440c006f' id='5605b787' />
<typedef-decl name='fabrt_peer_t' type-id='cdd50192' id='808701ab' />
<typedef-decl name='fabrt_region_t' type-id='bfea1dcd' id='c1cc546b' />
<typedef-decl name='fabrt_request_t' type-id='48b636c9' id='f3e0470e' />
<typedef-decl name='fabrt_result_t' type-id='dbbf9c14' id='8a7df6ee' />
<typedef-decl name='fabrt_segment_t' type-id='61d2eb76' id='baf8762e' />
<typedef-decl name='fabrt_strided_t' type-id='b33d3a84' id='10a5b104' />
<typedef-decl name='fabrt_t' type-id='0de5c0c8' id='68265978' />
<typedef-decl name='fabrt_ticket_t' type-id='e315bdbe' id='c04be543' />
<typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce' />
<typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e' />
<typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d' />
<typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af' />
</abi-instr>
</abi-corpus>
