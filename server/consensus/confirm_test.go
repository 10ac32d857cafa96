package consensus

import (
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestOnlyMostOfTheVotersConfirmALeader(t *testing.T) {
	for servers, want := range map[string]bool{
		"": false, "yes": true, "yes no": false, "yes yes silent": true, "yes no no": false, "no no silent": false,
		"yes yes no no": false, "yes no no nonvoter nonvoter": false, "yes yes no nonvoter": true,
	} {
		var peers []raft.Server
		for word := range strings.FieldsSeq(servers) {
			peers = append(peers, raft.Server{ID: raft.ServerID(word), Suffrage: map[bool]raft.ServerSuffrage{true: raft.Nonvoter, false: raft.Voter}[word == "nonvoter"]})
		}
		got := mostAgree(t.Context(), peers, func(ctx context.Context, peer raft.Server) bool {
			if peer.ID == "silent" {
				<-ctx.Done()
			}
			return peer.ID != "no"
		})
		if got != want {
			t.Errorf("%q: confirmed = %t, want %t", servers, got, want)
		}
	}
}
