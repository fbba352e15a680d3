test('checks can fail', find_program('selftest'), suite: 'scripts', timeout: 300)
