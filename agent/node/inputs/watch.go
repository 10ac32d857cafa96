package inputs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/internal/consultemplate"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// askPause spaces the answers to one query, so that a busy service is asked about less often than it changes.
const askPause = 100 * time.Millisecond

// watches keeps one call open for each query of each set of policies, however many containers read that.
type watches struct {
	ask     func(context.Context, wire.TemplateQuery) (wire.TemplateData, error)
	running sync.WaitGroup

	mu    sync.Mutex
	byKey map[string]*watch
}

type watch struct {
	key  string
	stop context.CancelFunc
	// readers are raised at each change.
	readers map[dirty.Signal]bool
	// data is nil until the first answer. It stays while there is no leader, and failure is then set only if there is none.
	data    *consultemplate.Data
	failure error
}

func (s *Store) ask(ctx context.Context, q wire.TemplateQuery) (wire.TemplateData, error) {
	q.Node = s.node
	return rpc.TemplateData.Call(rpc.WithTimeout(ctx, wire.TemplateWait.Std()), s.client, &q)
}

// errUnanswered is for a query that has only just been asked.
var errUnanswered = errors.New("the leader has yet to answer")

// read returns the latest answer, and has reader raised at each later one until it leaves the watch.
func (ws *watches) read(q wire.TemplateQuery, reader dirty.Signal) (*watch, consultemplate.Data, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	key := fmt.Sprintf("%q %q %#v", q.Application, q.PolicyIDs, q.Query)
	w := ws.byKey[key]
	if w == nil {
		ctx, stop := context.WithCancel(context.Background())
		w = &watch{key: key, stop: stop, readers: map[dirty.Signal]bool{}, failure: errUnanswered}
		ws.byKey[key] = w
		ws.running.Go(func() { ws.follow(ctx, w, q) })
	}
	if w.readers[reader] = true; w.failure != nil {
		return w, consultemplate.Data{}, w.failure
	}
	return w, *w.data, nil
}

// leave ends a watch with its last reader.
func (ws *watches) leave(w *watch, reader dirty.Signal) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if delete(w.readers, reader); len(w.readers) == 0 {
		w.stop()
		delete(ws.byKey, w.key)
	}
}

func (ws *watches) follow(ctx context.Context, w *watch, q wire.TemplateQuery) {
	for pause := time.Duration(0); rpc.Sleep(ctx, pause); {
		answer, err := ws.ask(ctx, q)
		if pause = askPause; err != nil {
			pause = retryPause
		}
		switch {
		case err == nil && answer.Digest != q.Have:
			q.Have = answer.Digest
			ws.update(w, &answer.Data, nil)
		case err != nil && (q.Have == "" || slices.Contains([]structs.Code{structs.Denied, structs.Conflict, structs.TooLarge}, structs.CodeOf(err))):
			q.Have = ""
			ws.update(w, nil, err)
		}
	}
}

func (ws *watches) update(w *watch, data *consultemplate.Data, failure error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if failure != nil && w.failure != nil && failure.Error() == w.failure.Error() {
		return
	}
	w.data, w.failure = data, failure
	for reader := range w.readers {
		reader.Raise()
	}
}
