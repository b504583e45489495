package main

// spin describes multiply-adds on registers alone. Each adds 1 in every lane, so their total counts them.
func spin(a *asm) {
	// So many independent sums hide the latency of a multiply-add.
	const chains = 12
	total := a.splat(0)
	release := a.scope()
	sums, one := a.zeros(1, chains)[0], a.splat(1)
	a.countDown(a.arg("rounds"), 1, func() {
		for _, sum := range sums {
			a.do(fma, sum, one, one)
		}
	})
	for _, sum := range sums {
		a.do(add, total, total, sum)
	}
	release()
	a.addTotal(a.arg("count"), []vec{total})
}
