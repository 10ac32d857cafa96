package volume

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/internal/tartree"
)

// settleTime is more than any file system's clock takes to tick. A file that changed within it may change again under the same stamp.
// A write sets the stamp before its data, and may stall, so until quietTime has passed it takes a second read to trust one.
const settleTime, quietTime = 2 * time.Second, time.Minute

// sender brings the new copy up to date, a pass at a time. It sends only the blocks that differ, and reads only the files that may.
type sender struct {
	manifest
	root *os.Root
	link *link
	// copied counts the bytes that the first pass has been through.
	copied *atomic.Int64
	// owners is set if the receiver can keep them.
	owners bool
	passes int
	buffer [blockBytes]byte
}

// begin learns what the new node has from earlier connections.
func (s *sender) begin() (isComplete bool, _ error) {
	s.copied.Store(0)
	for current := new(entry); ; {
		f, err := s.link.receiveAnswer()
		switch {
		case err != nil:
		case f.End != nil:
			s.owners = f.End.Owners
			return f.End.Final, nil
		case f.Entry != nil:
			current, _, err = s.put(f.Entry)
		case f.Block != nil:
			err = s.setBlock(current, f.Block.Number, f.Block.Sum)
		}
		if err != nil {
			return false, err
		}
	}
}

// pass returns once the receiver has it all on disk. In the final one nothing may write, and the receiver checks the whole.
func (s *sender) pass(ctx context.Context, isFinal bool) (isPrepared bool, _ error) {
	s.passes++
	whole := newDigest(s.owners)
	err := tartree.Walk(s.root, ".", ".", func(h *tar.Header, file *os.File) error {
		e, err := s.sendEntry(ctx, h, file, isFinal)
		if err == nil && isFinal {
			whole.add(h, e)
		}
		return cmp.Or(err, ctx.Err())
	})
	for name, e := range s.entries {
		if e.pass != s.passes && err == nil {
			s.remove(name)
			err = s.link.send(&frame{Remove: name})
		}
	}
	if err == nil {
		err = s.link.sendNow(&frame{End: &passEnd{Final: isFinal, Digest: whole.sum()}})
	}
	if _, isBroken := errors.AsType[*linkError](err); err != nil && !isBroken {
		return false, err
	}
	answer, failure := s.link.receiveAnswer() // after a break, it may say why
	if err = cmp.Or(failure, err); err != nil {
		return false, err
	} else if answer.End == nil || answer.End.Final != isFinal {
		return false, fmt.Errorf("node %s has answered out of turn", s.link.peer)
	}
	return answer.End.Prepared, nil
}

func (s *sender) sendEntry(ctx context.Context, h *tar.Header, file *os.File, isFinal bool) (*entry, error) {
	e, _, err := s.put(h)
	if err != nil {
		return nil, err
	}
	var now stamp
	began := time.Now()
	if e.pass = s.passes; h.Typeflag == tar.TypeReg {
		if now, err = stampOf(file, h, !isFinal); err != nil {
			return nil, fmt.Errorf("%s: %w", h.Name, err)
		}
	}
	var text bytes.Buffer
	describe(&text, h, true)
	described := *sumOf(text.Bytes())
	if described == e.described && (h.Typeflag != tar.TypeReg || now == e.stamp && now != stamp{}) {
		return e, nil
	}
	age := began.Sub(time.Unix(0, now.changed))
	if e.described, e.stamp = described, (stamp{}); age > quietTime || age > settleTime && now == e.lastRead {
		e.stamp = now
	}
	e.lastRead = now
	if err := s.link.send(&frame{Entry: h}); err != nil || h.Typeflag != tar.TypeReg {
		return e, err
	}
	return e, s.sendBlocks(ctx, e, file, h.Size)
}

func (s *sender) sendBlocks(ctx context.Context, e *entry, file *os.File, size int64) error {
	s.truncate(e, size)
	stale := maps.Clone(e.sums)
	err := eachBlock(ctx, file, size, s.buffer[:], func(number int64, data []byte) error {
		if s.passes == 1 {
			s.copied.Add(int64(len(data)))
		}
		now := sumOf(data)
		old, had := stale[number]
		if delete(stale, number); had && old == *now {
			return nil
		}
		return cmp.Or(s.setBlock(e, number, now), s.link.send(&frame{Block: &blockData{Number: number, Sum: now, Data: data}}))
	})
	for number := range stale {
		if err == nil {
			err = cmp.Or(s.setBlock(e, number, nil), s.link.send(&frame{Block: &blockData{Number: number}}))
		}
	}
	return err
}
