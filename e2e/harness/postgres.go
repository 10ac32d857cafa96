package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

// PostgresLayer has Debian's Postgres, whose programs are in the directory that it also returns.
func PostgresLayer(t testing.TB) (layer map[string]string, bin string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	Must(t, Equal(len(found) > 0, true))
	bin, layer = found[0], map[string]string{}
	for _, file := range []string{"postgres", "initdb", "psql", "pg_isready", "../lib/plpgsql.so", "../lib/dict_snowball.so"} {
		path := filepath.Join(bin, file)
		layer[path[1:]] = ReadText(path)
		maps.Copy(layer, LibrariesOf(path))
	}
	Must(t, filepath.WalkDir("/usr/share/postgresql", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			layer[path[1:]] = ReadText(path)
		}
		return err
	}))
	return layer, bin
}

// Inserter writes to every Postgres of the fleet "db" that has ever run, and notes what was acknowledged.
type Inserter struct {
	t    *testing.T
	psql Invocation
	user string
	via  *Agent

	mu    sync.Mutex
	acked []string
}

// StartInserter goes on until the test ends. A password, if one is asked for, is "secret".
func StartInserter(t *testing.T, psql Invocation, user string, via *Agent) *Inserter {
	in := &Inserter{t: t, psql: psql, user: user, via: via}
	Eventually(t, "the table", func() error {
		_, err := in.Query(via.AwaitReady("db", 1)[0], "create table if not exists ledger (n int)")
		return err
	})
	var writing sync.WaitGroup
	writing.Go(in.run)
	t.Cleanup(func() {
		writing.Wait()
		t.Logf("%d inserts were acknowledged", len(in.acked))
	})
	return in
}

// Query gives up on a machine that has lost its power.
func (in *Inserter) Query(c api.Container, sql string) (string, error) {
	url := fmt.Sprintf("postgres://%s:secret@%s:%d/postgres?connect_timeout=10&keepalives_idle=2&keepalives_interval=2", in.user, c.Address, c.Ports["pg"])
	argv := append(slices.Clip(in.psql.Prefix), in.psql.Binary, "-XAtq", "-c", sql, url)
	output, err := exec.CommandContext(in.t.Context(), argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return string(output), err
}

func (in *Inserter) run() {
	known := map[string]api.Container{}
	for n := 0; rpc.Sleep(in.t.Context(), 20*time.Millisecond); {
		listed, _ := in.via.Containers("db") // the next turn asks again
		for _, c := range listed {
			if known[c.ID] = c; c.Phase == api.PhaseStopped {
				delete(known, c.ID)
			}
		}
		for _, c := range known {
			n++
			if _, err := in.Query(c, fmt.Sprintf("insert into ledger values (%d)", n)); err == nil {
				in.mu.Lock()
				in.acked = append(in.acked, strconv.Itoa(n))
				in.mu.Unlock()
			}
		}
	}
}

func (in *Inserter) soFar() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.acked)
}

// Audit waits for more inserts, fails if any that was acknowledged is lost, and returns the container that has them.
func (in *Inserter) Audit(after string) (current api.Container) {
	in.t.Helper()
	var (
		before = len(in.soFar())
		acked  []string
		rows   string
	)
	Eventually(in.t, "inserts after "+after, func() (err error) {
		current, acked = in.via.AwaitReady("db", 1)[0], in.soFar()
		rows, err = in.Query(current, "select n from ledger")
		return cmp.Or(Equal(len(acked) >= before+5, true), err)
	})
	kept := strings.Fields(rows)
	if lost := slices.DeleteFunc(slices.Clone(acked), func(n string) bool { return slices.Contains(kept, n) }); len(lost) > 0 {
		in.t.Fatalf("after %s, %d of %d acknowledged inserts are lost", after, len(lost), len(acked))
	}
	return current
}
