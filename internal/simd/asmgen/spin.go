package main

// spin adds 1 in every lane of every multiply-add, so the total counts them.
func spin(a *asm) {
	const chains = 12 // enough to hide the latency
	total, release := a.splat(0), a.scope()
	acc, one := a.zeros(1, chains)[0], a.splat(1)
	a.countDown(a.arg("rounds"), 1, func() {
		for _, sum := range acc {
			a.do(fma, sum, one, one)
		}
	})
	for _, sum := range acc {
		a.do(add, total, total, sum)
	}
	release()
	a.addTotal(a.arg("count"), []vec{total})
}
