package scan

import (
	"cmp"
	"fmt"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/call"
	"github.com/linattn/linattn/internal/work"
)

// The functions here check a call's arguments and hand them to a job, which
// knows nothing of their element type.

const (
	defaultChunk = tileSize
	maxChunk     = 1024
)

func bindInputs[E Element](j *job, in Inputs[E], opt Options) error {
	call.Bind(&j.In.Q, "Q", in.Q)
	call.Bind(&j.In.K, "K", in.K)
	call.Bind(&j.In.V, "V", in.V)
	call.Bind(&j.In.Gamma, "Gamma", in.Gamma)
	call.Bind(&j.In.G, "G", in.G)
	call.Bind(&j.In.State, "State", in.State)
	j.Offsets, j.Scale = in.Offsets, in.Scale
	j.chunk, j.maxWorkers = cmp.Or(opt.ChunkSize, defaultChunk), opt.Workers
	return wrap(cmp.Or(j.Check(), opt.check()))
}

func (opt Options) check() error {
	if opt.ChunkSize < 0 || opt.ChunkSize > maxChunk {
		return fmt.Errorf("%w: ChunkSize is %d, want 1 to %d, or 0 for the fastest", ErrOption, opt.ChunkSize, maxChunk)
	}
	if opt.Workers < 0 {
		return fmt.Errorf("%w: Workers is %d, want at least 1, or 0 for GOMAXPROCS", ErrOption, opt.Workers)
	}
	return nil
}

func forwardInto[E Element](j *job, dst Outputs[E], in Inputs[E]) error {
	call.Bind(&j.out.O, "dst.O", dst.O)
	call.Bind(&j.out.State, "dst.State", dst.State)
	if err := j.CheckResults(&j.out); err != nil {
		return wrap(err)
	}
	if err := j.CheckOverlap(&j.gradOut, &j.out.O, &j.out.State); err != nil {
		return wrap(err)
	}
	j.plan.Divide(&j.Problem, work.Limits{Workers: j.maxWorkers, Band: j.band(), Columns: true})
	if err := checkGates(j, in); err != nil {
		return err
	}
	j.run((*forwardPass)(j), 1)
	return nil
}

func backwardInto[E Element](j *job, dst Gradients[E], in Inputs[E], grad Outputs[E]) error {
	d := &j.gradIn
	call.Bind(&j.gradOut.O, "grad.O", grad.O)
	call.Bind(&j.gradOut.State, "grad.State", grad.State)
	call.Bind(&d.Q, "dst.Q", dst.Q)
	call.Bind(&d.K, "dst.K", dst.K)
	call.Bind(&d.V, "dst.V", dst.V)
	call.Bind(&d.Gamma, "dst.Gamma", dst.Gamma)
	call.Bind(&d.G, "dst.G", dst.G)
	call.Bind(&d.State, "dst.State", dst.State)
	if err := cmp.Or(j.CheckResults(&j.gradOut), j.CheckGradients(d)); err != nil {
		return wrap(err)
	}
	if err := j.CheckOverlap(&j.gradOut, &d.Q, &d.K, &d.V, &d.Gamma, &d.G, &d.State); err != nil {
		return wrap(err)
	}
	j.plan.Divide(&j.Problem, work.Limits{Workers: j.maxWorkers, Band: j.band(), Open: j.openHeads()})
	if err := checkGates(j, in); err != nil {
		return err
	}
	j.backward()
	if dst.Gamma != nil {
		for h := range j.H {
			dst.Gamma.Set(j.gammaGradient(h), h)
		}
	}
	return nil
}

// checkGates screens the gates at the speed of memory, and looks for the position
// only if one is illegal.
func checkGates[E Element](j *job, in Inputs[E]) error {
	if j.gatesAreLegal() {
		return nil
	}
	if err := decay.Validate(in.Gamma); err != nil {
		return fmt.Errorf("gla: Gamma: %w", err)
	}
	return fmt.Errorf("gla: G: %w", decay.Validate(in.G))
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("gla: %w", err)
}
