package runner

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// cluster is a node under a real server.
type cluster struct{ *node }

func newCluster(t testing.TB, ephemeral bool) cluster {
	c := cluster{newNode(t, servertest.Start(t).RemoteClient(t))}
	c.cfg.Ephemeral = ephemeral
	c.start()
	return c
}

func (c cluster) submit(kind structs.Kind, name string, count int, template structs.Template) {
	c.Helper()
	spec := structs.Spec{Kind: kind, Name: name, Count: &count, Template: template}
	_, err := rpc.Submit.Call(c.Context(), c.cfg.Client, &wire.Submission{Specs: []structs.Spec{spec}})
	c.must(err)
}

// await returns an application's containers, oldest first, once count of them meet the condition.
func (c cluster) await(name string, count int, holds func(*structs.Container) bool) []*structs.Container {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), keepertest.Timeout)
	defer cancel()
	for opts := (rpc.Options{}); ; {
		all, meta, err := rpc.Containers.Call(ctx, c.cfg.Client, &wire.ContainerQuery{Application: name}, opts)
		c.must(err)
		if met := slices.DeleteFunc(all, func(c *structs.Container) bool { return !holds(c) }); len(met) == count {
			return met
		}
		opts.After = meta.Index
	}
}

func (c cluster) logs(q wire.LogQuery) wire.LogChunk {
	c.Helper()
	chunk, err := rpc.Logs.Call(c.Context(), c.cfg.Client, &q)
	c.must(err)
	return chunk
}

var (
	started = (*structs.Container).Started
	ready   = (*structs.Container).Ready
	ended   = (*structs.Container).Ended
)

func TestRunsEachIndexOfAJob(t *testing.T) {
	t.Parallel()
	c, file := newCluster(t, false), filepath.Join(t.TempDir(), "indexes")
	c.submit(structs.Job, "bake", 200, shell("echo $MUSTER_INDEX >> "+file))
	c.await("bake", 200, func(c *structs.Container) bool { return c.Outcome == structs.PhaseSucceeded })
	written, err := os.ReadFile(file)
	c.must(err)
	if indexes := strings.Fields(string(written)); len(indexes) != 200 || len(slices.Compact(slices.Sorted(slices.Values(indexes)))) != 200 {
		t.Errorf("ran indexes %v", indexes)
	}
}

func BenchmarkJob(b *testing.B) {
	c := newCluster(b, false)
	for run := 0; b.Loop(); run++ {
		name := fmt.Sprint("job-", run)
		c.submit(structs.Job, name, 200, structs.Template{Command: []string{"true"}})
		c.await(name, 200, ended)
	}
}

func TestEnvironment(t *testing.T) {
	agent, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	for ephemeral, path := range map[bool]string{false: sandbox.SystemPath, true: os.Getenv("PATH")} {
		c := newCluster(t, ephemeral)
		c.submit(structs.Job, "env", 1, structs.Template{Command: []string{"env"}, Env: map[string]string{"MAP": "dust"}})
		id := c.await("env", 1, ended)[0].ID
		want := fmt.Sprintf("HOME=%s\nLOGNAME=%s\nMAP=dust\nMUSTER_ADDRESS=127.0.0.1\nMUSTER_CONTAINER_ID=%s\nMUSTER_INDEX=0\nMUSTER_NODE=%s\nPATH=%s\nUSER=%[2]s\n",
			c.home(id), agent.Username, id, c.cfg.Node, path)
		if got := string(c.logs(wire.LogQuery{Container: id}).Stdout); got != want {
			t.Errorf("ephemeral %v: got\n%s\nwant\n%s", ephemeral, got, want)
		}
	}
}

func TestChecksGateReadiness(t *testing.T) {
	t.Parallel()
	c := newCluster(t, false)
	c.submit(structs.Fleet, "web", 1, c.webServer())
	id := c.await("web", 1, ready)[0].ID
	c.touch(id, "sick")
	if sick := c.await("web", 1, func(c *structs.Container) bool { return !c.Ready() })[0]; !strings.Contains(sick.Condition("up").Message, "503") {
		t.Errorf("conditions = %+v", sick.Conditions)
	}
	c.must(os.Remove(filepath.Join(c.home(id), "sick")))
	c.await("web", 1, ready)

	_, err := rpc.Stop.Call(t.Context(), c.cfg.Client, &wire.Stopping{Name: "web", Delete: true})
	c.must(err)
	keepertest.Await(t, "its files to go", func() bool { return !c.hasFiles(id) })
}

func TestContainersOutliveTheRunner(t *testing.T) {
	t.Parallel()
	c := newCluster(t, false)
	c.submit(structs.Fleet, "web", 1, c.webServer())
	c.submit(structs.Job, "once", 1, shell(untilReleased+"; exit 7"))
	web, once := c.await("web", 1, ready)[0], c.await("once", 1, started)[0]
	if c.stop(); c.runner.Live() != 2 {
		t.Errorf("Live = %d, want 2", c.runner.Live())
	}
	c.touch(once.ID, "released")
	keepertest.Await(t, "the job to end", func() bool { return !keepertest.Running(once.Process.PID) })

	c.start()
	if exit := c.await("once", 1, ended)[0].Process.Exit; exit.Code != 7 {
		t.Errorf("the job ended with %s", exit)
	}
	if now := c.await("web", 1, ready)[0]; now.ModifyIndex != web.ModifyIndex {
		t.Errorf("the restart changed %+v to %+v", web, now)
	}
	c.touch(web.ID, "sick")
	c.await("web", 0, ready)
}

func TestADeadKeepersContainersAreReplaced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, false)
	c.submit(structs.Fleet, "idle", 1, shell("exec sleep 600"))
	orphan := c.await("idle", 1, ready)[0]
	keepertest.Kill(t, keepertest.PID(c.cfg.Dir))
	c.await("idle", 1, func(c *structs.Container) bool { return c.Ready() && c.ID != orphan.ID })
	if gone := c.await("idle", 1, ended)[0]; gone.Outcome != structs.PhaseStopped || keepertest.Running(orphan.Process.PID) {
		t.Errorf("the orphan is %+v", gone)
	}
}

func TestEphemeralContainersEndWithTheRunner(t *testing.T) {
	for name, killKeeper := range map[string]bool{"with their keeper": false, "after its death": true} {
		c := newCluster(t, true)
		c.submit(structs.Job, "deaf", 1, shell("trap '' TERM; exec sleep 600"))
		pid := c.await("deaf", 1, started)[0].Process.PID
		if killKeeper {
			keepertest.Kill(t, keepertest.PID(c.cfg.Dir))
		}
		if c.stop(); keepertest.Running(pid) || keepertest.PID(c.cfg.Dir) != 0 || c.runner.Live() != 0 {
			t.Errorf("%s: running %v, keeper %d, Live %d", name, keepertest.Running(pid), keepertest.PID(c.cfg.Dir), c.runner.Live())
		}
	}
}

func TestLeaveEmptiesTheNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, false)
	c.submit(structs.Fleet, "idle", 3, shell("exec sleep 600"))
	c.await("idle", 3, ready)
	c.submit(structs.Job, "busy", 1000, shell("true"))
	ctx, cancel := context.WithTimeout(t.Context(), keepertest.Timeout)
	defer cancel()
	c.must(c.runner.Leave(ctx))
	workers, _, err := rpc.Workers.Call(ctx, c.cfg.Client, &structs.None{}, rpc.Options{})
	c.must(err)
	if w := workers[0]; !w.Leaving || w.Used != (structs.Resources{}) || c.runner.Live() != 0 {
		t.Errorf("worker = %+v, Live = %d", w, c.runner.Live())
	}
}

func TestLogsFollowAContainerToItsEnd(t *testing.T) {
	t.Parallel()
	const size = 2*wire.MaxLogChunkBytes + 1
	c := newCluster(t, false)
	c.submit(structs.Job, "talk", 1, shell(fmt.Sprintf("%s; head -c %d /dev/zero; echo bye >&2", untilReleased, size)))
	q := wire.LogQuery{Container: c.await("talk", 1, started)[0].ID, Wait: 20 * structs.Millisecond}
	if chunk := c.logs(q); len(chunk.Stdout) > 0 || chunk.Done {
		t.Fatalf("before any output: %+v", chunk)
	}
	c.touch(q.Container, "released")
	q.Wait = wire.MaxLogWait
	for chunk := (wire.LogChunk{}); !chunk.Done; {
		if chunk = c.logs(q); len(chunk.Stdout)+len(chunk.Stderr) > wire.MaxLogChunkBytes {
			t.Errorf("a chunk has %d and %d bytes", len(chunk.Stdout), len(chunk.Stderr))
		}
		q.StdoutOffset += int64(len(chunk.Stdout))
		q.StderrOffset += int64(len(chunk.Stderr))
	}
	if q.StdoutOffset != size || q.StderrOffset != 4 {
		t.Errorf("read %d and %d bytes, want %d and 4", q.StdoutOffset, q.StderrOffset, size)
	}
}
