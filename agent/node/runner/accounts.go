package runner

import (
	"fmt"
	"hash/fnv"

	"github.com/muster-cluster/muster/agent/node/sandbox"
)

// accounts gives each application its own uid, and its images their own subordinate ids. The runner's lock guards it.
type accounts struct{ uids, subIDs *idTable }

func newAccounts(uids, subIDs sandbox.IDRange) accounts {
	return accounts{newIDTable(uids, 1, "-uid-range"), newIDTable(subIDs, sandbox.SubIDCount, "-subuid-range")}
}

// take starts from the application's name, so that its ids are usually the same on every node and every day.
func (a accounts) take(c *container, withSubIDs bool) (*sandbox.Account, error) {
	hash := fnv.New32a()
	hash.Write([]byte(c.Identity.Origin()))
	uid, err := a.uids.take(c, int(hash.Sum32()>>1))
	account := &sandbox.Account{UID: uid, GID: uid, Name: "muster-" + c.Identity.Origin()}
	if err == nil && withSubIDs {
		account.SubIDs, err = a.subIDs.take(c, uid)
	}
	if err != nil {
		return nil, err
	}
	c.Account = account
	return account, nil
}

// note records the ids of a container that an earlier run of the agent started.
func (a accounts) note(c *container) {
	if c.Account != nil {
		a.uids.note(c, c.Account.UID)
		a.subIDs.note(c, c.Account.SubIDs)
	}
}

func (a accounts) release(c *container) {
	a.uids.release(c)
	a.subIDs.release(c)
}

// idTable gives each application a block of ids, and knows that by its first.
//
// Invariant: a block is taken for as long as the node has any container that got it, even
// one that has ended. Otherwise the next owner could read the files that it left.
type idTable struct {
	within    sandbox.IDRange
	blockSize int
	flag      string
	blocks    map[string]int
	holders   map[int]map[string]bool
}

func newIDTable(within sandbox.IDRange, blockSize int, flag string) *idTable {
	return &idTable{within: within, blockSize: blockSize, flag: flag, blocks: map[string]int{}, holders: map[int]map[string]bool{}}
}

// take searches from the block that seed picks.
func (t *idTable) take(c *container, seed int) (int, error) {
	block, ok := t.blocks[c.Identity.Origin()]
	for i, count := 0, (t.within.Last-t.within.First+1)/t.blockSize; i < count && !ok; i++ {
		block = t.within.First + (seed%count+i)%count*t.blockSize
		ok = t.holders[block] == nil
	}
	if !ok {
		return 0, fmt.Errorf("other applications have every id in %s %s; widen it", t.flag, t.within)
	}
	t.note(c, block)
	return block, nil
}

func (t *idTable) note(c *container, block int) {
	if !t.within.Contains(block) {
		return
	}
	if t.holders[block] == nil {
		t.holders[block] = map[string]bool{}
	}
	t.blocks[c.Identity.Origin()], t.holders[block][c.id()] = block, true
}

func (t *idTable) release(c *container) {
	block := t.blocks[c.Identity.Origin()]
	if delete(t.holders[block], c.id()); len(t.holders[block]) == 0 {
		delete(t.holders, block)
		delete(t.blocks, c.Identity.Origin())
	}
}
