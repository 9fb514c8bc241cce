//go:build e2e && linux

package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir-mq/weir/coord/controller"
)

var keep = flag.Bool("keep", false, "keep what a failed test leaves for study, even if it passes")

// A plan says what a trial does.
type plan struct {
	seed      uint64
	weir      string
	single    bool     // one node with no ZooKeeper, in place of three of each
	settings  []string // of the brokers, as key=value
	workloads []workload
	schedule  schedule
	// scale multiplies the least that the workloads must get done, and is the least number of faults.
	scale int
}

// A trial is one run of a plan.
type trial struct {
	plan
	*recorder
	random  *rand.Rand // the schedule's
	cluster *cluster
	topics  map[string]topic
	actors  []*actor
}

// try runs a plan and checks its history. If the test fails, the trial's folder is kept.
func try(t *testing.T, p plan) Anomalies {
	dir, err := os.MkdirTemp("", fmt.Sprintf("weir-chaos-%d-", p.seed)) //nolint:usetesting // it outlives a test that fails
	must(t, err)
	logFile, err := os.Create(filepath.Join(dir, "trial.log"))
	must(t, err)
	tr := &trial{plan: p, random: rand.New(rand.NewPCG(p.seed, 0)), topics: map[string]topic{}, recorder: &recorder{
		log: log.New(logFile, "", log.Ltime|log.Lmicroseconds),
		history: History{
			Seed: p.seed, Began: time.Now(), Least: Tally{Faults: p.scale, Failovers: p.scale / 2},
			Topics: map[string]Topic{controller.OffsetsTopic: {Compacted: true}, controller.TransactionsTopic: {Compacted: true}, controller.ShareStateTopic: {Compacted: true}},
		},
	}}
	t.Cleanup(func() {
		if must(t, logFile.Close()); !t.Failed() && !*keep {
			must(t, os.RemoveAll(dir))
			return
		}
		t.Logf("the history, logs and disks of seed %d are in %s", p.seed, dir)
		file, err := os.Create(filepath.Join(dir, "history"))
		must(t, err)
		must(t, errors.Join(tr.history.Print(file), file.Close()))
	})

	tr.cluster = newCluster(p.weir, dir, p.settings)
	tr.fail(tr.run(t.Context()))
	must(t, tr.cluster.close())
	for _, b := range tr.cluster.Brokers {
		tr.fail(checkAlarms(b))
	}
	found, tally := Check(&tr.history)
	t.Log(tally)
	return found
}

func (tr *trial) run(ctx context.Context) (err error) {
	prepare := tr.cluster.prepareThree
	if tr.single {
		prepare = tr.cluster.prepareSingle
	}
	if err := prepare(); err != nil {
		return err
	}
	if err := tr.cluster.heal(ctx); err != nil {
		return err
	}
	if tr.cluster.admin, err = kadm.NewOptClient(tr.clientOptions("admin", tr.cluster.seeds())...); err != nil {
		return err
	}
	defer tr.cluster.admin.Close()
	if err := tr.createTopics(ctx); err != nil {
		return err
	}
	for _, w := range tr.workloads {
		if err == nil && w.prepare != nil {
			err = w.prepare(ctx, tr)
		}
	}
	if err == nil {
		err = tr.work(ctx)
	}
	for _, w := range tr.workloads {
		if err == nil && w.finish != nil {
			err = w.finish(ctx, tr)
		}
	}
	if err != nil {
		return err
	}
	return tr.audit(ctx)
}

func (tr *trial) createTopics(ctx context.Context) error {
	for _, w := range tr.workloads {
		for what, least := range w.least {
			tr.history.Least[what] += least * tr.scale
		}
		for _, t := range w.topics {
			tr.topics[t.name], tr.history.Topics[t.name] = t, t.Topic
		}
	}
	for _, t := range tr.topics {
		tr.history.Least[ReplicasOnDisk] += int(t.partitions) * len(tr.cluster.Brokers)
		if err := tr.createTopic(ctx, t.name, t.partitions, t.settings()); err != nil {
			return err
		}
	}
	return nil
}

func (tr *trial) createTopic(ctx context.Context, name string, partitions int32, settings map[string]*string) error {
	return await(ctx, name+" is created", func(ctx context.Context) error {
		_, err := tr.cluster.admin.CreateTopic(ctx, partitions, int16(len(tr.cluster.Brokers)), settings, name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		return err
	})
}

func (tr *trial) newActor(ctx, working context.Context, r role) *actor {
	a := &actor{
		recorder: tr.recorder, role: r, seeds: tr.cluster.seeds(), ctx: ctx, working: working,
		random: rand.New(rand.NewPCG(tr.seed, uint64(1+len(tr.actors)))),
	}
	tr.actors = append(tr.actors, a)
	return a
}

// work runs the workloads through the schedule, and until they have recovered from it.
func (tr *trial) work(ctx context.Context) error {
	finishing, abandon := context.WithCancel(ctx)
	working, stop := context.WithCancel(finishing)
	var playing sync.WaitGroup
	for _, w := range tr.workloads {
		for _, r := range w.roles {
			playing.Go(tr.newActor(finishing, working, r).play)
		}
	}
	err := tr.awaitRecovery(ctx)
	if err == nil {
		err = tr.schedule(ctx, tr)
	}
	if err == nil {
		err = tr.awaitRecovery(ctx)
	}
	if stop(); err != nil {
		tr.cluster.Kill() // or clients could wait for it for ever
		abandon()
	}
	defer time.AfterFunc(*patience, abandon).Stop()
	playing.Wait()
	abandon()
	return err
}

// awaitRecovery demands that every replica is in sync, and that every actor then gets something done.
func (tr *trial) awaitRecovery(ctx context.Context) error {
	if err := tr.cluster.settle(ctx); err != nil {
		return err
	}
	before := make([]int64, len(tr.actors))
	for i, a := range tr.actors {
		before[i] = a.steps.Load()
	}
	return await(ctx, "every workload goes on", func(context.Context) error {
		for i, a := range tr.actors {
			if a.steps.Load() == before[i] {
				return errors.New(a.name + " gets nothing done")
			}
		}
		tr.log.Print("recovered")
		return nil
	})
}
