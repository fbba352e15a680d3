test('checks can fail', find_program('selftest'), suite: 'scripts', timeout: 300)
test('statistics of scripts/compare', find_program('compare-statistics'), suite: 'scripts', timeout: 300)
