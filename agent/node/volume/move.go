package volume

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// Between passes the sender pauses, and longer the longer that it has waited to stop the container.
	firstPassPause, lastPassPause = 500 * time.Millisecond, 30 * time.Second
	// A pass that is this quick leaves little to do. After maxPasses the container is stopped in any case, since it writes as fast as the copy goes.
	quickPass = time.Second
	maxPasses = 5

	progressInterval = time.Second
	redialPause      = 250 * time.Millisecond
	// copyingPatience is how long the new node may be out of reach. finishingPatience is less, since nothing runs meanwhile.
	copyingPatience, finishingPatience = time.Minute, 10 * time.Second
)

// movers runs this node's side of each move, by the directory that it makes. Only Run's goroutine touches it.
type movers map[string]func()

// follow starts and ends them. It returns once those that it ends have let go of their files.
func (m movers) follow(ctx context.Context, s *Store, orders []wire.VolumeOrder) {
	wanted := map[string]wire.VolumeOrder{}
	for _, order := range orders {
		if order.Set != nil && order.Set.Move != nil {
			wanted[order.Set.DirOf(order.Set.Move.VolumeCopy)] = order
		}
	}
	for dir, end := range m {
		if _, isWanted := wanted[dir]; !isWanted {
			end()
			delete(m, dir)
		}
	}
	for dir, order := range wanted {
		if m[dir] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { (&mover{Store: s, order: order, dir: dir}).run(ctx) })
		m[dir] = func() {
			cancel()
			running.Wait()
		}
	}
}

func (m movers) endAll() {
	for _, end := range m {
		end()
	}
}

// mover is one side of one move. Its order is the first that it had.
type mover struct {
	*Store
	order wire.VolumeOrder
	dir   string
}

func (m *mover) run(ctx context.Context) {
	work := m.send
	if m.order.IsIncoming() {
		work = m.receive
	}
	// The hold outlasts the last pass, until the leader has switched or given up.
	defer m.Release(m.dir)
	news := wire.MoveProgress{Complete: true}
	if err := work(ctx); ctx.Err() != nil {
		return
	} else if err != nil {
		m.cfg.Logger.Warn("the move of some volumes has failed", "volumes", m.order.Set.Name(), "error", err)
		news = wire.MoveProgress{Failure: err.Error()}
	}
	for m.report(ctx, news) != nil && rpc.Sleep(ctx, redialPause) { //nolint:revive // until the leader has it
	}
	<-ctx.Done()
}

func (m *mover) report(ctx context.Context, news wire.MoveProgress) error {
	news.Dir = m.dir
	return m.cfg.Report(ctx, &wire.VolumeReport{Node: m.cfg.Node, Move: &news})
}

// stage is called with the lock held.
func (m *mover) stage() structs.MoveStage {
	if set := m.orders[m.order.Dir].Set; set != nil && set.Move != nil {
		return set.Move.Stage
	}
	return structs.MoveCopying
}

func (m *mover) currentStage() structs.MoveStage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stage()
}

// send returns nil once the new copy is complete. It calls again if the connection breaks, and then sends only what the new node lacks.
func (m *mover) send(ctx context.Context) error {
	progress := &progress{}
	ctx, cancel := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer cancel()
	reporting.Go(func() { m.reportProgress(ctx, progress) })
	for inTouch, breaks := time.Now(), 0; ; {
		conn, err := m.dial(ctx)
		if err == nil {
			err = m.sendOver(ctx, conn, progress)
			conn.close()
			if breaks++; breaks <= maxPasses && conn.greeted {
				inTouch = time.Now()
			}
		}
		patience := copyingPatience
		if m.currentStage() == structs.MoveFinishing {
			patience = finishingPatience
		}
		if _, mayPass := errors.AsType[*linkError](err); !mayPass || time.Since(inTouch) > patience || !rpc.Sleep(ctx, redialPause) {
			return err
		}
	}
}

// progress is shared by the sender and its reports.
type progress struct {
	copied   atomic.Int64
	caughtUp atomic.Bool
}

func (m *mover) reportProgress(ctx context.Context, p *progress) {
	var last wire.MoveProgress
	for pause := progressInterval / 10; rpc.Sleep(ctx, pause); {
		news := wire.MoveProgress{Copied: structs.Bytes(p.copied.Load()), CaughtUp: p.caughtUp.Load()}
		if news != last && !last.CaughtUp && m.report(ctx, news) == nil {
			last, pause = news, min(2*pause, progressInterval)
		}
	}
}

func (m *mover) sendOver(ctx context.Context, conn *link, p *progress) error {
	root, err := os.OpenRoot(m.path(m.order.Dir, dataName))
	if err != nil {
		return err
	}
	defer root.Close()
	sender := &sender{root: root, link: conn, copied: &p.copied}
	if isComplete, err := sender.begin(); isComplete || err != nil {
		return err
	}
	for passes, pause := 1, firstPassPause; ; passes++ {
		stage, began := m.currentStage(), time.Now()
		if stage == structs.MoveFinishing {
			if err = m.holdAlone(ctx); err == nil {
				_, err = sender.pass(ctx, true)
			}
			return err
		}
		isPrepared, err := sender.pass(ctx, false)
		if err != nil {
			return err
		}
		if time.Since(began) >= quickPass && passes < maxPasses {
			continue
		}
		if isPrepared {
			p.caughtUp.Store(true)
		}
		if m.awaitOtherStage(ctx, stage, pause); isPrepared {
			pause = min(pause*5/4, lastPassPause)
		}
	}
}

func (m *mover) awaitOtherStage(ctx context.Context, stage structs.MoveStage, most time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	_ = m.await(ctx, func() (bool, error) { return m.stage() != stage, nil }) // the time is up, or the next pass fails
}

// holdAlone waits until nothing on this node has the copy. The leader may have given up on a container that runs still.
func (m *mover) holdAlone(ctx context.Context) error {
	return m.await(ctx, func() (bool, error) {
		holder := m.holderOf(m.order.Dir, "")
		if holder == "" {
			m.holds[m.dir] = hold{dir: m.order.Dir}
		}
		return holder == "" || holder == m.dir, nil
	})
}

// receive serves the old node until ctx ends, or fails.
func (m *mover) receive(ctx context.Context) error {
	listener, err := m.listen(ctx)
	if err != nil {
		return err
	}
	var prepared atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		err := m.cfg.Prefetch(ctx, m.order)
		prepared.Store(err == nil)
		return err
	})
	group.Go(func() error {
		return m.serve(ctx, listener, func(ctx context.Context, conn *link) error {
			return m.receiveOver(ctx, conn, prepared.Load)
		})
	})
	return group.Wait()
}

func (m *mover) receiveOver(ctx context.Context, conn *link, isPrepared func() bool) error {
	dir := m.path(m.dir)
	if _, err := os.Lstat(dir + received); err == nil {
		return conn.sendNow(&frame{End: &passEnd{Final: true}})
	}
	if err := makeCopyDir(dir + partial); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Join(dir+partial, dataName))
	if err != nil {
		return err
	}
	defer root.Close()
	receiver := newReceiver(root, conn, m.CheckRoom)
	defer receiver.close()
	if err := receiver.begin(ctx); err != nil {
		return err
	}
	for {
		isFinal, err := receiver.pass(ctx)
		if err == nil {
			err = datadir.SyncAll(dir + partial)
		}
		if err == nil && isFinal {
			err = cmp.Or(os.Rename(dir+partial, dir+received), syncDirs(m.cfg.Dir, filepath.Dir(m.cfg.Dir)))
		}
		if err == nil {
			err = conn.sendNow(&frame{End: &passEnd{Final: isFinal, Prepared: isPrepared()}})
		}
		if err != nil || isFinal {
			return err
		}
	}
}
