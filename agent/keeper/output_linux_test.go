package keeper_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/agent/keeper"
	"github.com/muster-cluster/muster/agent/keeper/keepertest"
	"github.com/muster-cluster/muster/structs"
)

func TestOutputStaysWithinItsLimitAndKeepsItsOffsets(t *testing.T) {
	const lines = 500_000
	n := newNode(t).attach()
	n.client.Start(&keeper.Launch{
		Identity: structs.Identity{ID: "a"}, Env: []string{"PATH=" + os.Getenv("PATH")}, LogLimit: structs.MiB,
		Argv: []string{"sh", "-c", "seq " + strconv.Itoa(lines) + "; exec sleep 600"},
	})
	var whole []byte
	for i := range lines {
		whole = append(strconv.AppendInt(whole, int64(i+1), 10), '\n')
	}
	keepertest.Await(t, "the output to be written and trimmed", func() bool {
		var stat syscall.Stat_t
		return syscall.Stat(filepath.Join(n.store.Dir("a"), "stdout"), &stat) == nil &&
			stat.Size == int64(len(whole)) && stat.Blocks*512 <= int64(structs.MiB)
	})
	q, kept := &structs.LogQuery{Container: "a", StdoutOffset: 7}, 0
	for q.StdoutOffset < int64(len(whole)) {
		chunk, err := n.store.Output(q)
		n.must(err)
		if q.StdoutOffset += chunk.StdoutSkipped; len(chunk.Stdout) == 0 || !bytes.HasPrefix(whole[q.StdoutOffset:], chunk.Stdout) {
			t.Fatalf("at offset %d the output is %.40q", q.StdoutOffset, chunk.Stdout)
		}
		q.StdoutOffset += int64(len(chunk.Stdout))
		kept += len(chunk.Stdout)
	}
	if kept > int(structs.MiB) || kept < int(structs.MiB)*3/4 {
		t.Errorf("%d bytes were kept under a limit of 1 MiB", kept)
	}
}
