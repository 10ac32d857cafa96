package command

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/atomicfile"
	"github.com/muster-cluster/muster/rpc"
)

// shipEvery is how often a node's containers are listed, and the cursor saved.
const shipEvery = time.Second

// logCursor has how far each output was printed, by ID or ID/TASK. A nil one keeps nothing.
type logCursor struct {
	path string

	mu        sync.Mutex
	positions map[string]api.LogPosition
	saved     []byte
}

// openCursor starts from nothing if the file is missing, or if there is no path.
func openCursor(path string) (*logCursor, error) {
	c := &logCursor{path: path, positions: map[string]api.LogPosition{}}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case json.Unmarshal(data, &c.positions) != nil || c.positions == nil:
		return nil, fmt.Errorf("%s is not a cursor; name another file, or remove it to start from the beginning", path)
	}
	return c, c.save()
}

func (c *logCursor) advance(output string, stderr bool, to int64) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	position := c.positions[output]
	if stderr {
		position.Stderr = to
	} else {
		position.Stdout = to
	}
	c.positions[output] = position
}

func (c *logCursor) position(output string) api.LogPosition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.positions[output]
}

func (c *logCursor) keepOnly(containers map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.positions, func(output string, _ api.LogPosition) bool {
		id, _, _ := strings.Cut(output, "/")
		return !containers[id]
	})
}

func (c *logCursor) save() error {
	c.mu.Lock()
	data, err := json.Marshal(c.positions)
	c.mu.Unlock()
	if err != nil || c.path == "" || bytes.Equal(data, c.saved) {
		return err
	}
	c.saved = data
	return atomicfile.WriteFile(c.path, data)
}

// shipper prints the output of all of a node's containers.
type shipper struct {
	*invocation
	view   logView
	copies errgroup.Group
	full   sync.Once

	mu sync.Mutex
	// begun has the outputs that are being read, or have been to their end.
	begun map[string]bool
}

func (in *invocation) shipLogs(node, cursorPath string, view logView) (err error) {
	if view.cursor, err = openCursor(cursorPath); err != nil {
		return err
	}
	workers, _, unread := in.client.Workers(in.ctx, api.Query{}) // a failure that lasts shows below
	if unread == nil && !slices.ContainsFunc(workers, func(w api.Worker) bool { return strings.EqualFold(w.Node, node) }) {
		return fmt.Errorf("no node %q takes work, or this token may not read it; `muster nodes` lists them", node)
	}
	in.catchInterrupt(syscall.SIGHUP)
	ctx, cancel := context.WithCancel(in.ctx)
	defer cancel()
	s := &shipper{invocation: in, view: view, begun: map[string]bool{}}
	s.copies.SetLimit(maxFollowed)
	for more := true; more && err == nil; more = view.Follow && rpc.Sleep(ctx, shipEvery) {
		var containers []api.Container
		err = in.follower().Persist(ctx, func() (err error) {
			containers, _, err = in.client.ContainersOn(ctx, node, api.Query{})
			return err
		})
		if err == nil {
			s.begin(ctx, containers)
			err = view.cursor.save()
		}
	}
	if err != nil {
		cancel()
	}
	if err = cmp.Or(err, s.copies.Wait()); in.ctx.Err() != nil && view.Follow {
		err = nil
	}
	return errors.Join(err, view.cursor.save())
}

// begin starts on each output that is new. It leaves out the application that this runs in, which would feed on itself.
func (s *shipper) begin(ctx context.Context, containers []api.Container) {
	s.view.cursor.keepOnly(idsOf(containers))
	own := ""
	if i := slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == os.Getenv("MUSTER_CONTAINER_ID") }); i >= 0 {
		own = containers[i].Application
	}
	s.mu.Lock()
	due, before := map[string]func() error{}, s.begun
	s.begun = map[string]bool{}
	for _, c := range containers {
		for _, task := range startedTasks(c) {
			output := path.Join(c.ID, task)
			if s.begun[output] = true; !before[output] && c.Application != own {
				due[output] = func() error { return s.copy(ctx, &c, task) }
			}
		}
	}
	s.mu.Unlock()
	for output, run := range due {
		if !s.view.Follow {
			s.copies.Go(run)
		} else if !s.copies.TryGo(run) {
			s.retry(output)
			s.full.Do(func() { s.warn("following %d outputs; the rest are shown as those end", maxFollowed) })
		}
	}
}

// startedTasks has "" for the program.
func startedTasks(c api.Container) (tasks []string) {
	if !c.Process.StartedAt.IsZero() {
		tasks = append(tasks, "")
	}
	if c.Process.Group != nil {
		for _, task := range c.Process.Group.Tasks {
			tasks = append(tasks, task.Name)
		}
	}
	return tasks
}

func (s *shipper) retry(output string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.begun, output)
}

// copy does not let one container, such as one whose logs the token may not read, stop the following of the rest.
func (s *shipper) copy(ctx context.Context, c *api.Container, task string) (err error) {
	view, output := s.view, path.Join(c.ID, task)
	view.Task, view.From = task, view.cursor.position(output)
	if view.labels, err = s.labelsOf(c.Application); err == nil {
		err = s.printRecords(ctx, c, view)
	}
	if !view.Follow {
		return err
	} else if err != nil && ctx.Err() == nil {
		if s.warn("%v", err); api.IsTemporary(err) {
			s.retry(output)
		}
	}
	return nil
}
