package command

import (
	"fmt"
	"math/big"
	"net/http"
	"os"
	"strconv"
	"time"
)

var _ = declare(sectionStart,
	command{name: "demo web", arguments: "ADDRESS", setup: demoWeb},
	command{name: "demo shard", arguments: "INDEX", setup: demoShard},
)

// The demo's containers are this binary, so that it needs no other program.

func demoWeb(in *invocation) action {
	return in.parse(1, 1, func() error {
		mux := http.NewServeMux()
		mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			in.say("%s %s", r.Method, r.URL)
			fmt.Fprintf(w, "%s from %s on %s\n", os.Getenv("GREETING"), os.Getenv("MUSTER_CONTAINER_ID"), os.Getenv("MUSTER_NODE"))
		})
		in.say("listening on %s", in.args[0])
		return (&http.Server{Addr: in.args[0], Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
	})
}

func demoShard(in *invocation) action {
	const shardSize = 10_000
	return in.parse(1, 1, func() error {
		index, err := strconv.ParseInt(in.args[0], 10, 32)
		if err != nil {
			return err
		}
		first, primes := index*shardSize, 0
		for n := first; n < first+shardSize; n++ {
			if big.NewInt(n).ProbablyPrime(0) {
				primes++
			}
		}
		in.say("there are %d primes from %d to %d", primes, first, first+shardSize-1)
		return nil
	})
}
