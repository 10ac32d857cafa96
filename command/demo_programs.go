package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionStart,
	command{name: "demo web", arguments: "ADDRESS", setup: demoWeb},
	command{name: "demo db", arguments: "ADDRESS", setup: demoDB},
	command{name: "demo frame", arguments: "INDEX", setup: demoFrame},
	command{name: "demo shard", arguments: "INDEX", setup: demoShard},
)

// The demo's containers are this binary, so that it needs no other program.

func (in *invocation) serveDemo(handler http.HandlerFunc) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/", handler)
	in.say("listening on %s", in.args[0])
	return (&http.Server{Addr: in.args[0], Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}

func demoWeb(in *invocation) action {
	return in.parse(1, 1, func() error {
		return in.serveDemo(func(w http.ResponseWriter, r *http.Request) {
			in.say("%s %s", r.Method, r.URL)
			fmt.Fprintf(w, "%s from %s on %s\n%s", os.Getenv("GREETING"), os.Getenv("MUSTER_CONTAINER_ID"), os.Getenv("MUSTER_NODE"), demoVisit(r.Context()))
		})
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

// demoVisit counts one in the database, if a template has said where that is.
func demoVisit(ctx context.Context) string {
	address, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), "db.address"))
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+string(address)+"/visits", nil)
	var response *http.Response
	if err == nil {
		response, err = http.DefaultClient.Do(request)
	}
	if err != nil {
		return "The database is away.\n"
	}
	defer response.Body.Close()
	count, _ := io.ReadAll(io.LimitReader(response.Body, 32)) // a short answer is shown as it is
	return fmt.Sprintf("The database has counted %s.\n", count)
}

// demoDB keeps a byte in a file for each visit.
func demoDB(in *invocation) action {
	return in.parse(1, 1, func() error {
		visits, err := os.OpenFile(filepath.Join(os.Getenv("HOME"), "data", "visits"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		defer visits.Close()
		return in.serveDemo(func(w http.ResponseWriter, _ *http.Request) {
			_, unwritten := visits.WriteString(".")
			if info, err := visits.Stat(); cmp.Or(unwritten, err) != nil {
				http.Error(w, "nothing", http.StatusInternalServerError)
			} else {
				fmt.Fprint(w, structs.Plural(int(info.Size()), "visit"))
			}
		})
	})
}

// demoFrame takes its room for a while, and spares the machine the work.
func demoFrame(in *invocation) action {
	return in.parse(1, 1, func() error {
		time.Sleep(30 * time.Second)
		in.say("frame %s is done", in.args[0])
		return nil
	})
}
