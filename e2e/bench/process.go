package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// process is a program that the bench has started, and can start again.
type process struct {
	argv []string
	log  string
	cmd  *exec.Cmd
}

func (p *process) start() error {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd = exec.Command(p.argv[0], p.argv[1:]...)
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.Env = log, log, append(os.Environ(), "CHECKPOINT_DISABLE=1")
	return p.cmd.Start()
}

// kill sends SIGKILL to the process and all that it has started.
func (p *process) kill() {
	if p.cmd == nil || p.cmd.Process == nil || p.cmd.ProcessState != nil {
		return
	}
	for _, member := range p.family() {
		if found, err := os.FindProcess(member.pid); err == nil {
			_ = found.Kill() // it may have ended
		}
	}
	_ = p.cmd.Wait() // it was killed
}

func (p *process) lastWords() string {
	text, _ := os.ReadFile(p.log) // it only adds to another error
	return string(text[max(0, len(text)-1500):])
}

// task is what /proc says of a process.
type task struct {
	pid, parent int
	name        string
	cpu         time.Duration
}

// clockTick is the unit of the times in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

func readTask(pid int) (task, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil || len(stat) == 0 {
		return task{}, false
	}
	nameEnd := bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[nameEnd+1:]))
	return task{
		pid: pid, parent: number(fields[1]), name: string(stat[bytes.IndexByte(stat, '(')+1 : nameEnd]),
		cpu: time.Duration(number(fields[11])+number(fields[12])) * clockTick,
	}, true
}

// number reads what the kernel or a server has written as one, and gives 0 for anything else.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (p *process) self() task {
	t, _ := readTask(p.cmd.Process.Pid) // it is a child that nobody has waited for
	return t
}

func (p *process) family() []task { return familyOf(p.cmd.Process.Pid) }

// familyOf returns those processes and their descendants.
func familyOf(pids ...int) (family []task) {
	children := map[int][]task{}
	paths, _ := filepath.Glob("/proc/[0-9]*") // the pattern is sound
	for _, path := range paths {
		if t, alive := readTask(number(filepath.Base(path))); alive {
			if children[t.parent] = append(children[t.parent], t); slices.Contains(pids, t.pid) {
				family = append(family, t)
			}
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].pid]...)
	}
	return family
}

// anonymousMiB leaves out mapped files, which the kernel can drop.
func (t task) anonymousMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.pid)) // one that has ended has none
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	kib, _, _ := strings.Cut(rest, "kB")
	return float64(number(strings.TrimSpace(kib))) / 1024
}

// waitLimit bounds a wait for a cluster.
const waitLimit = 2 * time.Minute

// eventually repeats try until it succeeds.
func eventually(ctx context.Context, try func() error) error { return within(ctx, waitLimit, try) }

func within(ctx context.Context, limit time.Duration, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if err := try(); err == nil || !pause(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
