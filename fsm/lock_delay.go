package fsm

import "github.com/muster-cluster/muster/structs"

// lockDelay keeps a key from being acquired while the holder whose session ended
// may not know that yet. It is replicated, so it outlasts a change of leader.
type lockDelay struct {
	Key   string       `codec:"key"`
	Until structs.Time `codec:"until"`
	structs.RaftIndex
}

var (
	lockDelays      = newTable("lock delays", func(d *lockDelay) string { return d.Key }, nil)
	lockDelaysByEnd = lockDelays.by(func(d *lockDelay) string { return sortable(d.Until) + d.Key })
)

// delayLock removes up to two delays that are over for the one that it adds, so they cannot pile up.
func delayLock(tx *tx, key string, delay structs.Duration) {
	for range 2 {
		if oldest := lockDelaysByEnd.first(tx.State, ""); oldest != nil && oldest.Until <= tx.now {
			lockDelays.remove(tx, oldest)
		}
	}
	if delay > 0 {
		lockDelays.put(tx, &lockDelay{Key: key, Until: tx.now.Add(delay)})
	}
}

// lockDelayLeft is 0 if the key may be acquired.
func (tx *tx) lockDelayLeft(key string) structs.Duration {
	if d := lockDelays.get(tx.State, key); d != nil {
		return max(d.Until.Sub(tx.now), 0)
	}
	return 0
}
