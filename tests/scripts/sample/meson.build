# A project whose tests end in every way. ../selftest runs scripts/test on it.
project('sample', 'c')

sample = executable('sample', 'sample.c', dependencies: dependency('criterion'))

foreach suite, filter : {
  'passing': 'good/*',
  'failing': '@(good|bad)/*',
  'skipping': '@(good|absent)/*',
  'empty': 'renamed/*',
  'listed': '@(good/*|bad/renamed)',
  'partial': '@(good|renamed)/*',
}
  test('sample', sample, suite: suite, args: ['--filter', filter])
endforeach

sh = find_program('sh')
test('script', sh, suite: 'exit77', args: ['-c', 'echo there is no such device; exit 77'])
test('script', sh, suite: 'exit1', args: ['-c', 'exit 1'])
