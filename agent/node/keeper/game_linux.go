package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/structs"
)

// gameFile is a game server's record. It has a file of its own because calls to the
// SDK write it, and those do not pass through the keeper's loop.
type gameFile struct {
	Server *structs.GameServer `codec:"server"`
	Answer structs.Answer      `codec:"answer"`
	// Booted is when the machine started, by the record's clock. The next keeper goes on from it, however the machine's has been set.
	Booted structs.Time `codec:"booted,omitempty" since:"2,optional"`
}

// game is the part of a container that its SDK shares with the loop.
type game struct {
	record   *sdk.Record
	endpoint *sdk.Endpoint
	// keep writes a file and has the agent told. The record's lock guards calls of it, and answer.
	keep   func(gameFile)
	answer structs.Answer
	kept   atomic.Pointer[gameFile]
}

// keepGame gives a container that has started its game.
func (k *keeper) keepGame(c *container, first gameFile) {
	g, id := &game{answer: first.Answer}, c.Identity.ID
	booted := cmp.Or(first.Booted, structs.Now().Add(-uptime()))
	// Like save, it carries on after a failure.
	g.keep = func(file gameFile) {
		file.Booted = booted
		if err := swapFile(filepath.Join(k.store.Dir(id), gameName), file); err != nil {
			k.log.Error("could not write a game's state", "container", id, "error", err)
		}
		g.kept.Store(&file)
		k.changedGames.Add(id)
	}
	first.Server.Process = c.Process
	g.keep(first)
	g.record = sdk.NewRecord(first.Server, booted.Add(uptime()), func(_, next *structs.GameServer) error {
		g.keep(gameFile{Server: next, Answer: g.answer})
		return nil
	})
	c.game = g
}

// uptime reads the monotonic clock, which all processes share.
func uptime() structs.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it fails only for an unknown clock
	return structs.Duration(now.Nano())
}

// beginGame binds the endpoint before the program runs, and tells the program where.
func (k *keeper) beginGame(c *container, launch *Launch) error {
	k.keepGame(c, gameFile{Server: launch.Game})
	if !launch.SDK {
		return nil
	}
	var ports sdk.Ports
	if c.network != nil {
		ports = sdk.UsualPorts
	}
	if err := k.openEndpoint(c, ports); err != nil {
		return fmt.Errorf("open its SDK's ports: %w", err)
	}
	c.SDK = new(c.game.endpoint.Ports)
	launch.FillIn(c.SDKEnv())
	return nil
}

func (k *keeper) openEndpoint(c *container, ports sdk.Ports) error {
	if k.sdk == nil {
		k.sdk = sdk.NewServer(k.log)
	}
	options := sdk.Options{Ports: ports}
	if c.network == nil { // otherwise nobody else can reach it
		options.Admit = sdk.OnlyUsers(cmp.Or(c.Account, &sandbox.Account{UID: os.Geteuid()}).Has)
	}
	return c.network.Do(func() (err error) {
		c.game.endpoint, err = k.sdk.Open(c.game.record, options)
		return err
	})
}

// resumeGame takes up an orphan's game. Its streams have broken for good, so no heartbeat is expected of it.
func (k *keeper) resumeGame(c *container) {
	var file gameFile
	data, err := os.ReadFile(filepath.Join(k.store.Dir(c.Identity.ID), gameName))
	if err == nil {
		err = structs.Wire.Unmarshal(data, &file)
	}
	if err == nil && file.Server != nil {
		file.Server.Heartbeat = structs.Heartbeat{}
		if k.keepGame(c, file); c.SDK != nil {
			err = k.openEndpoint(c, *c.SDK)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.log.Error("a game has lost its SDK", "container", c.Identity.ID, "error", err)
	}
}

// obey returns the stop order that the game has taken, if any.
func (g *game) obey(orders structs.Orders) *structs.StopOrder {
	server, err := g.record.Update(func(server *structs.GameServer, now structs.Time) error {
		g.answer = server.Obey(orders, g.answer, now)
		return nil
	})
	if err != nil { // it has ended
		return nil
	}
	if g.kept.Load().Answer != g.answer { // a refusal, which changes nothing else
		_, _ = g.record.Update(func(*structs.GameServer, structs.Time) error {
			g.keep(gameFile{Server: g.kept.Load().Server, Answer: g.answer})
			return nil
		})
	}
	return server.Stop
}

func (g *game) held() bool { return g.kept.Load().Server.Held() }

// latest returns the container's record, with its game as that now stands.
func (c *container) latest() Record {
	record := c.Record
	if c.launched != nil {
		record.Process = structs.Process{Group: c.Process.Group} // the program has yet to run
	}
	if c.game != nil && record.Process.StartedAt != 0 {
		kept := c.game.kept.Load()
		record.Process.GameStatus = kept.Server.Status(kept.Answer)
	}
	return record
}

// tellOfGames waits for an idle link, so that a chatty game and a slow agent fill no queue.
func (k *keeper) tellOfGames() {
	if k.agent == nil || !k.greeted {
		k.changedGames.Take() // the next greeting has it all
		return
	}
	if !k.agent.idle() {
		return
	}
	var update Update
	for _, id := range k.changedGames.Take() {
		if c := k.live[id]; c != nil && c.launched == nil && !c.gone {
			update.Records = append(update.Records, c.latest())
		}
	}
	if len(update.Records) > 0 {
		k.agent.send(update)
	}
}

// endGame leaves the game's last state in the container's record.
func (c *container) endGame() {
	if c.game == nil {
		return
	}
	if c.game.endpoint != nil {
		c.game.endpoint.Close()
	}
	c.game.record.Close()
	c.Record, c.game = c.latest(), nil
}
