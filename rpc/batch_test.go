package rpc

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// answerByKey holds each write until release is closed. It refuses a key that is not its caller's
// token, and answers with whether the write came in a batch.
func answerByKey(entered chan<- struct{}, release <-chan struct{}) func(*Server) {
	return func(s *Server) {
		KVApply.Bind(s, func(ctx context.Context, req *Request[wire.KVOp]) (bool, Meta, error) {
			entered <- struct{}{}
			select {
			case <-release:
			case <-ctx.Done():
				return false, Meta{}, &Redirect{}
			}
			if req.Body.Key != req.Credential.Token {
				return false, Meta{}, structs.Errorf(structs.Denied, "%s", req.Body.Key)
			}
			path, _ := grpc.Method(ctx)
			return path == batchMethod.path(), Meta{}, nil
		})
	}
}

func awaitCalls(c *Client, address string, n int) {
	r, _ := c.pool.get(address)
	for waiting := 0; waiting < n; runtime.Gosched() {
		r.mu.Lock()
		if r.forming != nil {
			waiting = len(r.forming.calls)
		}
		r.mu.Unlock()
	}
}

func TestWritesShareAMessageAndNothingElse(t *testing.T) {
	entered, release := make(chan struct{}, 2*maxBatchCalls), make(chan struct{})
	address, _ := serve(t, answerByKey(entered, release))
	c := clientOf(t, address)
	var writing sync.WaitGroup
	write := func(key, token string, size int, inBatch bool) {
		writing.Go(func() {
			ctx := WithCredential(t.Context(), Credential{Token: token})
			got, err := KVApply.Call(ctx, c, &wire.KVOp{Verb: wire.KVSet, Key: key, Value: make([]byte, size)})
			if key == token && (err != nil || got != inBatch) || key != token && (err == nil || err.Error() != key) {
				t.Errorf("key %s with token %s: got %t, %v", key, token, got, err)
			}
		})
	}
	for range maxInFlight {
		write("first", "first", 0, false)
		<-entered
	}
	write("large", "large", maxBatchedBytes, false)
	<-entered
	for i := range maxBatchCalls {
		write(fmt.Sprint(i), fmt.Sprint(i)+strings.Repeat("x", i%2), 0, true)
	}
	awaitCalls(c, address, maxBatchCalls)
	write("late", "late", 0, false)
	<-entered
	close(release)
	writing.Wait()
}

func TestABatchWhoseLeaderDiesGoesToTheNext(t *testing.T) {
	entered, open := make(chan struct{}, 99), make(chan struct{})
	close(open)
	dying, stop := serve(t, answerByKey(entered, nil))
	next, _ := serve(t, answerByKey(make(chan struct{}, 99), open))
	c := clientOf(t, dying, next)
	var writing sync.WaitGroup
	for range maxInFlight + 10 {
		writing.Go(func() {
			if _, err := KVApply.Call(WithCredential(t.Context(), Credential{Token: "a"}), c, &someWrite); err != nil {
				t.Error(err)
			}
		})
	}
	for range maxInFlight {
		<-entered
	}
	awaitCalls(c, dying, 10)
	stop()
	writing.Wait()
}
