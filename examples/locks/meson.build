services += {
  'LOCKS_SERVER': executable('locks-server', 'server.c', service_support, dependencies: fabrt_dep),
  'LOCKS_CLIENT': executable('locks-client', 'client.c', client_support, dependencies: fabrt_dep),
}
