package agent

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// stage is a set of parts that stop together.
type stage struct {
	ctx    context.Context
	cancel context.CancelFunc
	parts  errgroup.Group
	// fail is told if a part fails, so that the agent stops.
	fail func(error)
}

func newStage(fail func(error)) *stage {
	s := &stage{fail: fail}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *stage) start(run func(context.Context) error) {
	s.parts.Go(func() error {
		err := run(s.ctx)
		if err != nil {
			s.fail(err)
		}
		return err
	})
}

// stop ends the parts, and returns the first failure among them.
func (s *stage) stop() error {
	s.cancel()
	return s.parts.Wait()
}
