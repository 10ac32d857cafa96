package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
)

var (
	moveDowntime = figure{"Postgres refuses inserts while its volume of 1 GiB moves", "ms"}
	moveTime     = figure{"The whole move of that volume", "ms"}
)

// postgresScript takes the directory of its programs. Its socket would have too long a path in the home.
const postgresScript = `export PATH=%s:$PATH; [ -e data/pg ] || initdb -D data/pg -A trust -U me
	echo host all all all trust >data/pg/pg_hba.conf; exec postgres -D data/pg -k "" -h $MUSTER_ADDRESS -p $MUSTER_PORT_PG`

// database is Debian's Postgres, as a fleet with a volume.
type database struct {
	bin    string
	client *api.Client
}

// query asks whichever container has a process, as does a client that keeps its connection.
func (d database) query(ctx context.Context, sql string) (string, error) {
	containers, _, err := d.client.Containers(ctx, "db", api.Query{})
	i := slices.IndexFunc(containers, func(c api.Container) bool { return !c.Ended() })
	if err != nil || i < 0 {
		return "", cmp.Or(err, errors.New("no container runs"))
	}
	url := fmt.Sprintf("postgres://me@%s:%d/postgres", containers[i].Address, containers[i].Ports["pg"])
	output, err := exec.CommandContext(ctx, d.bin+"/psql", "-XAtq", "-c", sql, url).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return string(output), err
}

// insertDuring returns how many inserts were acknowledged, and the longest time between two.
func (d database) insertDuring(ctx context.Context, work func() error) (count int, gap float64, _ error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for last := time.Now(); pause(ctx, 20*time.Millisecond); {
		if _, err := d.query(ctx, "insert into ledger values (1)"); err == nil {
			count, gap, last = count+1, max(gap, millisecondsSince(last)), time.Now()
		}
		select {
		case err := <-done:
			return count, max(gap, millisecondsSince(last)), err
		default:
		}
	}
	return 0, 0, ctx.Err()
}

func volumeTrial(ctx context.Context, b *bench) error {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	if len(found) == 0 {
		return errors.New("there is no Postgres; .ci/install puts it in place")
	}
	c, err := startMuster(ctx, b)
	if err != nil {
		return err
	}
	defer c.stop()
	client, err := api.New(api.Config{Address: hosts[0] + ":8500"})
	if err != nil {
		return err
	}
	muster := func(args ...string) error {
		command := exec.CommandContext(ctx, b.muster, args...)
		command.Env = append(os.Environ(), "MUSTER_HTTP_ADDR="+hosts[0]+":8500")
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	file, err := b.writeFile("db.hcl", fmt.Sprintf(`fleet "db" {
		command     = ["sh", "-c", %q]
		memory      = "2GiB"
		stop_signal = "SIGINT"
		volume "data" { path = "data" }
		port "pg" {}
		check "up" { tcp = true }
	}`, fmt.Sprintf(postgresScript, found[0])))
	if err = cmp.Or(err, muster("apply", file)); err != nil {
		return err
	}
	db, acknowledged := database{found[0], client}, 0
	// Four rows fill a page of 8 KiB. The table has no log, which would double the volume.
	fill := fmt.Sprintf(`create table ledger (n int); create unlogged table bulk as select repeat(md5(n::text), 62) from generate_series(1, %d) n; checkpoint`, b.size(4<<30/8192))
	if err := eventually(ctx, func() error { _, err := db.query(ctx, "select 1"); return err }); err != nil {
		return err
	} else if _, err := db.query(ctx, fill); err != nil {
		return err
	}
	err = b.sample(moveDowntime, "muster", func() (float64, error) {
		began := time.Now()
		count, gap, err := db.insertDuring(ctx, func() error {
			return cmp.Or(muster("volume", "move", "db/0"), eventually(ctx, func() error { _, err := db.query(ctx, "select 1"); return err }))
		})
		b.note(moveTime, "muster", millisecondsSince(began))
		acknowledged += count
		return gap, err
	})
	rows, queryErr := db.query(ctx, "select count(*) from ledger")
	if err = cmp.Or(err, queryErr); err == nil && number(strings.TrimSpace(rows)) < acknowledged {
		err = fmt.Errorf("%d inserts were acknowledged, and there are %s rows", acknowledged, rows)
	}
	return cmp.Or(err, muster("delete", "db"))
}
