// Matchmaker pairs players, and claims a game server for each pair. It is an example.
//
// A player asks for GET /play?name=NAME. Once another has, both are told the same UDP address.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/api"
)

const (
	// serverWait is how long a pair waits for a server, if the fleet's buffer has run out.
	serverWait = 30 * time.Second
	claimTries = 3
)

// seat is a player who waits for another.
type seat struct {
	name  string
	match chan match
}

type match struct {
	address string
	err     error
}

type matchmaker struct {
	client *api.Client
	fleet  string
	lobby  chan seat
}

func main() {
	listen := flag.String("listen", "127.0.0.1:7000", "the `address` at which players call")
	fleet := flag.String("fleet", "arena", "the `name` of the fleet of game servers")
	flag.Parse()
	client, err := api.New(api.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	m := &matchmaker{client: client, fleet: *fleet, lobby: make(chan seat)}
	http.HandleFunc("GET /play", m.play)
	log.Fatal((&http.Server{Addr: *listen, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func (m *matchmaker) play(w http.ResponseWriter, r *http.Request) {
	me := seat{name: r.FormValue("name"), match: make(chan match, 1)}
	if me.name == "" {
		http.Error(w, "say who you are, as in /play?name=ann", http.StatusBadRequest)
		return
	}
	var found match
	select {
	case m.lobby <- me:
		found = <-me.match
	case other := <-m.lobby:
		found = m.claim(context.WithoutCancel(r.Context()), other.name+" v "+me.name)
		other.match <- found
	case <-r.Context().Done():
		return
	}
	if found.err != nil {
		http.Error(w, found.err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, found.address)
}

// claim gives each try the same key, so that one whose answer was lost takes no second server.
func (m *matchmaker) claim(ctx context.Context, players string) match {
	request := api.ClaimRequest{
		Key: rand.Text(), Wait: api.Duration(serverWait), Patch: api.Patch{Annotations: map[string]string{"players": players}},
	}
	for try := 1; ; try++ {
		claim, err := m.client.Claim(ctx, m.fleet, request)
		if err == nil {
			log.Printf("%s: claim %s", players, claim.ClaimID)
			return match{address: net.JoinHostPort(claim.Address, strconv.Itoa(claim.Ports["game"]))}
		}
		if try == claimTries || !api.IsTemporary(err) {
			return match{err: err}
		}
		time.Sleep(time.Second)
	}
}
