package logs

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func used(t *testing.T, dir string) (bytes int64) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		bytes += onDisk(info.Size())
	}
	return bytes
}

// A reader that falls behind now and then, while writers are replaced and leave torn records.
func TestALogKeepsItsLimitItsOrderAndItsOffsets(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	w, err := OpenWriter(dir, structs.MiB)
	must(t, err)
	var (
		whole   [2][]byte
		q       wire.LogQuery
		last    structs.Time
		skipped int64
	)
	catchUp := func() {
		for more := true; more; {
			chunk, err := Read(dir, &q)
			must(t, err)
			q.StdoutOffset, q.StderrOffset, skipped = q.StdoutOffset+chunk.StdoutSkipped, q.StderrOffset+chunk.StderrSkipped, skipped+chunk.StdoutSkipped
			if !bytes.HasPrefix(whole[Stdout][q.StdoutOffset:], chunk.Stdout) || !bytes.HasPrefix(whole[Stderr][q.StderrOffset:], chunk.Stderr) {
				t.Fatalf("at %+v the output is not what was written", q)
			}
			q.StdoutOffset, q.StderrOffset, more = q.StdoutOffset+int64(len(chunk.Stdout)), q.StderrOffset+int64(len(chunk.Stderr)), chunk.More
			for _, piece := range chunk.Pieces {
				if piece.At <= last {
					t.Fatalf("write %d follows write %d", piece.At, last)
				}
				last = piece.At
			}
		}
	}
	for i := 1; i <= 2000; i++ {
		stream, data := Stream(random.IntN(2)), bytes.Repeat([]byte(strconv.Itoa(i)+"\n"), 1+random.IntN(2000))
		must(t, w.Write(stream, structs.Time(i), data))
		whole[stream] = append(whole[stream], data...)
		if size := used(t, dir); size > int64(structs.MiB) || i > 500 && size < int64(structs.MiB)*3/4 {
			t.Fatalf("after write %d the log takes %d bytes under a limit of 1 MiB", i, size)
		}
		if i%170 == 0 {
			_, err = w.last.Write(record{Stdout, 1, data}.appendTo(nil)[:headerBytes+1])
			must(t, err)
			must(t, w.Close())
			w, err = OpenWriter(dir, structs.MiB)
			must(t, err)
		}
		if random.IntN(200) == 0 {
			catchUp()
		}
	}
	if catchUp(); last != 2000 || skipped == 0 || q.StdoutOffset != int64(len(whole[Stdout])) || q.StderrOffset != int64(len(whole[Stderr])) {
		t.Errorf("the reader ended at write %d and %+v, and skipped %d bytes", last, q, skipped)
	}
}

func TestAReadMayBeginAtATimeOrNearTheEnd(t *testing.T) {
	dir := t.TempDir()
	w, err := OpenWriter(dir, 0)
	must(t, err)
	for i := 1; i <= 9; i++ {
		must(t, w.Write(Stdout, structs.Time(i), []byte(strconv.Itoa(i)+"\n")))
	}
	for q, want := range map[wire.LogQuery]string{{Since: 8}: "8\n9\n", {Tail: 1}: "7\n8\n9\n", {Since: 10}: "", {StdoutOffset: 15}: "\n9\n"} {
		chunk, err := Read(dir, &q)
		if err != nil || string(chunk.Stdout) != want || q.StdoutOffset+chunk.StdoutSkipped != int64(18-len(want)) {
			t.Errorf("%+v gave %q after %d bytes, %v", q, chunk.Stdout, chunk.StdoutSkipped, err)
		}
	}
}

func TestTheFilesOfFormat1AreRead(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "stderr"), []byte("an old complaint"), 0o600))
	if chunk, err := Read(dir, &wire.LogQuery{StderrOffset: 3}); err != nil || string(chunk.Stderr) != "old complaint" {
		t.Errorf("got %q, %v", chunk.Stderr, err)
	}
}
