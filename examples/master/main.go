// Master runs a shell command once for each of a number of tasks, in containers
// that it asks for as it goes. Run by hand, it submits itself to the cluster:
//
//	master -tasks 20 -parallel 4 'echo task $TASK'
//
// Its own path must be the same on every node.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

var (
	tasks    = flag.Int("tasks", 4, "how many tasks there are")
	parallel = flag.Int("parallel", 2, "how many run at once")
	queue    = flag.String("queue", "", "the queue to run in")
	size     = &musterv1.Resource{MilliCpu: 100, Memory: 128}
)

func main() {
	log.SetFlags(0)
	if flag.Parse(); flag.NArg() == 0 || *parallel < 1 {
		log.Fatal("usage: master [-tasks N] [-parallel N] [-queue NAME] COMMAND")
	}
	run := work
	if api.MasterConfigFromEnv().Token == "" {
		run = submit
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func work(ctx context.Context) error {
	conn, err := api.MasterConfigFromEnv().Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	master, err := api.RegisterMaster(ctx, conn, nil)
	if err != nil {
		return err
	}
	waiting, running := make([]int, *tasks), map[int64]int{}
	for task := range waiting {
		waiting[task] = task
	}
	for len(waiting)+len(running) > 0 {
		master.Progress = 1 - float32(len(waiting)+len(running))/float32(*tasks)
		master.Ask(api.Ask{Size: size, Count: int32(min(len(waiting), *parallel-len(running)))})
		news, err := master.Next(ctx)
		if err != nil {
			return err
		}
		for _, c := range news.Granted {
			running[c.Id.Id], waiting = waiting[0], waiting[1:]
			env := []*musterv1.StringStringMap{{Key: "TASK", Value: strconv.Itoa(running[c.Id.Id])}}
			if err := master.Start(ctx, c.Id, &musterv1.ContainerLaunchContext{Command: flag.Args(), Environment: env}); err != nil {
				return err
			}
		}
		for _, ended := range news.Ended {
			task := running[ended.ContainerId.Id]
			delete(running, ended.ContainerId.Id)
			switch {
			case ended.ExitStatus > 0 || ended.ExitStatus == api.ExitOverMemory:
				return master.Finish(ctx, musterv1.FinalApplicationStatus_APP_FAILED, fmt.Sprintf("task %d: %s", task, ended.Diagnostics))
			case ended.ExitStatus < 0: // it was preempted or lost, through no fault of its own
				waiting = append(waiting, task)
			}
		}
	}
	return master.Finish(ctx, musterv1.FinalApplicationStatus_APP_SUCCEEDED, "")
}

func submit(ctx context.Context) error {
	cfg := api.ConfigFromEnv()
	token, err := cfg.Secret()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	conn, err := api.GRPCConfig{Address: os.Getenv("MUSTER_GRPC_ADDR"), Token: token, User: cfg.User}.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	client := musterv1.NewResourceManagerClient(conn)
	issued, err := client.GetNewApplication(ctx, &musterv1.GetNewApplicationRequest{})
	if err != nil {
		return err
	}
	if _, err := client.SubmitApplication(ctx, &musterv1.SubmitApplicationRequest{ApplicationSubmissionContext: &musterv1.ApplicationSubmissionContext{
		ApplicationId: issued.ApplicationId, ApplicationName: "example", Queue: *queue,
		AmContainerSpec: &musterv1.ContainerLaunchContext{Argv: append([]string{self}, os.Args[1:]...), Resource: size},
	}}); err != nil {
		return err
	}
	reply, err := client.GetApplicationReport(ctx, &musterv1.GetApplicationReportRequest{ApplicationId: issued.ApplicationId})
	if err == nil {
		fmt.Println(reply.ApplicationReport.MusterName)
	}
	return err
}
