package machines

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/muster-cluster/muster/api"
)

// step is what is being done to a machine.
type step string

// The steps, in order. A machine that is in service has none.
const (
	none     step = ""
	adding   step = "adding"
	draining step = "draining"
	removing step = "removing"
	// leaving is for one that is destroyed, and still on the cluster's list.
	leaving step = "leaving"
	// keeping is for one whose drain is being cancelled. The cancellation may take effect late, so it is not removed meanwhile.
	keeping step = "keeping"
)

type entry struct {
	Step  step
	Since time.Time
}

// ledger is the value of the pool's key. It is written by check-and-set, so a process that has lost the lock unawares takes no new step.
type ledger struct {
	Machines map[string]entry
	Size     api.Quantity

	client *api.Client
	key    string
	index  uint64
}

func readLedger(ctx context.Context, client *api.Client, key string) (*ledger, error) {
	l := &ledger{client: client, key: key}
	stored, _, err := client.Key(ctx, key, api.Query{})
	if err != nil {
		return nil, err
	}
	if stored != nil {
		if l.index = stored.ModifyIndex; json.Unmarshal(stored.Value, l) != nil {
			return nil, fmt.Errorf("key %s does not hold a list of machines; delete it", key)
		}
	}
	if l.Machines == nil {
		l.Machines = map[string]entry{}
	}
	return l, nil
}

func (l *ledger) set(ctx context.Context, node string, next step) error {
	if l.Machines[node] = (entry{next, time.Now()}); next == none {
		delete(l.Machines, node)
	}
	return l.write(ctx)
}

func (l *ledger) setSize(ctx context.Context, size api.Quantity) error {
	if reflect.DeepEqual(l.Size, size) {
		return nil
	}
	l.Size = size
	return l.write(ctx)
}

func (l *ledger) write(ctx context.Context) error {
	value, err := json.Marshal(l)
	if err != nil {
		return err
	}
	written, err := l.client.ChangeKeys(ctx, []api.KeyChange{{Entry: api.Entry{Key: l.key, Value: value, ModifyIndex: l.index}}})
	if err != nil {
		return fmt.Errorf("write key %s: %w", l.key, err)
	}
	l.index = written[0].ModifyIndex
	return nil
}
