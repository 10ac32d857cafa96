package runner

import (
	"cmp"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

func TestNoTwoApplicationsShareAUID(t *testing.T) {
	table := newAccounts(sandbox.IDRange{First: 5000, Last: 5002}, sandbox.IDRange{First: 1 << 20, Last: 1<<20 + 3<<16 - 1})
	blocks := map[int]int{}
	containers := map[string]*container{}
	take := func(application, id string) (int, error) {
		containers[id] = &container{Record: keeper.Record{Identity: structs.Identity{ID: id, Application: application}}}
		account, err := table.take(containers[id], true)
		if err != nil {
			return 0, err
		}
		if uid, taken := blocks[account.SubIDs]; taken && uid != account.UID || account.SubIDs%sandbox.SubIDCount != 0 || !table.subIDs.within.Contains(account.SubIDs) {
			t.Errorf("%s got the ids from %d; the uids that have any are %v", id, account.SubIDs, blocks)
		}
		blocks[account.SubIDs] = account.UID
		return account.UID, nil
	}
	owners := map[int]string{}
	for _, id := range []string{"a1", "b1", "a2", "c1"} {
		uid, err := take(id[:1], id)
		if owner := owners[uid]; err != nil || !table.uids.within.Contains(uid) || owner != "" && owner != id[:1] {
			t.Fatalf("%s got uid %d, %v; the owners are %v", id, uid, err, owners)
		}
		owners[uid] = id[:1]
	}
	table.release(containers["a1"])
	if _, err := take("d", "d1"); err == nil || !strings.Contains(err.Error(), "-uid-range 5000-5002") {
		t.Fatalf("with every uid taken: %v", err)
	}
	table.release(containers["d1"])
	table.release(containers["a2"])
	if uid, err := take("d", "d2"); err != nil || owners[uid] != "a" {
		t.Errorf("d got uid %d, %v; want the one that a gave up", uid, err)
	}
}

func TestRunsHaveTheirJobsUID(t *testing.T) {
	table := newAccounts(sandbox.IDRange{First: 5000, Last: 5999}, sandbox.IDRange{})
	var first *sandbox.Account
	for _, id := range []structs.Identity{{ID: "1", Application: "a"}, {ID: "2", Application: "a-run-1", RunOf: "a"}, {ID: "3", Application: "a-run-2", RunOf: "a"}} {
		account, err := table.take(&container{Record: keeper.Record{Identity: id}}, false)
		if first = cmp.Or(first, account); err != nil || account.UID != first.UID || account.Name != "muster-a" {
			t.Fatalf("%s got %+v, %v; want %+v", id.Application, account, err, first)
		}
	}
}
