package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-mq/weir/coord/plan"
	"github.com/weir-mq/weir/internal/pause"
)

const (
	// movesPerRequest keeps a request small, whatever its topics are called.
	movesPerRequest = 1000
	// The wait between looks at the moves grows from the first of these to the second.
	firstPollDelay, lastPollDelay = 20 * time.Millisecond, time.Second
)

// A job is what one of the commands that move replicas adds to their common course.
type job struct {
	plan func(*clusterState) ([]plan.Move, error)
	// deed, if set, says what the moves destroy, for confirm, or returns "".
	deed func([]plan.Move) string
	// concerns picks the partitions whose moves to wait for, whoever started them.
	concerns func(partitionState) bool
	// begin runs once the moves have started, and finish once they have ended. Either may be nil.
	begin, finish step
	done          string
}

// A step is some requests that share one timeout.
type step func(context.Context, *kgo.Client) error

// A mover carries out a job. The result goes to standard output, and progress to standard error.
type mover struct {
	cmd      *cobra.Command
	flags    *clientFlags
	dryRun   bool
	throttle int64
}

// moveCommand completes a command that carries out the job that its arguments name. If the job has a deed, the command needs registerYes.
func moveCommand(cmd *cobra.Command, flags *clientFlags, jobOf func(args []string) (job, error)) *cobra.Command {
	m := &mover{cmd: cmd, flags: flags}
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "Print the moves, and change nothing")
	cmd.Flags().Var(sizeFlag(&m.throttle, 0), "throttle", "How much each broker may copy a second, such as 50MiB, until the moves end (default: the cluster's setting)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		j, err := jobOf(args)
		if err != nil {
			return err
		}
		return m.run(j)
	}
	return cmd
}

func (m *mover) run(j job) error {
	var moves []plan.Move
	err := m.do(m.cmd.Context(), func(ctx context.Context, client *kgo.Client) error {
		s, err := readCluster(ctx, client)
		if err == nil {
			moves, err = j.plan(s)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := m.printPlan(moves); err != nil || m.dryRun {
		return err
	}
	if j.deed != nil && j.deed(moves) != "" {
		if err := confirm(m.cmd, j.deed(moves)); err != nil {
			return err
		}
	}
	ctx, stop := untilSignal(m.cmd.Context())
	defer stop()
	if err := m.throttled(ctx, func() error { return m.carryOut(ctx, j, moves) }); err != nil {
		return err
	}
	m.cmd.PrintErrln(j.done)
	return nil
}

// do runs a step, if there is one, on a new client: brokers may have come and gone since the last.
func (m *mover) do(ctx context.Context, s step) error {
	if s == nil {
		return nil
	}
	return m.flags.admin(ctx, func(ctx context.Context, client *kgo.Client, _ *kadm.Client) error {
		if err := m.learnBrokers(ctx, client); err != nil {
			return err
		}
		return s(ctx, client)
	})
}

// learnBrokers lets later steps outlive the broker that was named with -b.
func (m *mover) learnBrokers(ctx context.Context, client *kgo.Client) error {
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	for _, b := range metadata.Brokers {
		if addr := address(b.Host, b.Port); !slices.Contains(m.flags.brokers, addr) {
			m.flags.brokers = append(m.flags.brokers, addr)
		}
	}
	return err
}

func (m *mover) printPlan(moves []plan.Move) error {
	result := struct {
		DryRun bool        `json:"dry_run"`
		Copies int         `json:"copies"`
		Moves  []plan.Move `json:"moves"`
	}{DryRun: m.dryRun, Moves: append([]plan.Move{}, moves...)}
	rows := [][]string{{"PARTITION", "FROM", "TO"}}
	for _, move := range moves {
		result.Copies += move.Copies()
		rows = append(rows, cells(partitionName{move.Topic, move.Partition}, move.From, move.To))
	}
	rows = append(rows, nil, []string{fmt.Sprintf("Partitions to change: %d. Replicas to copy: %d.", len(moves), result.Copies)})
	if len(moves) == 0 {
		rows = [][]string{{"There is nothing to move."}}
	}
	if m.dryRun {
		rows = append(rows, []string{"This was a dry run: nothing has changed."})
	}
	return printResult(m.cmd.OutOrStdout(), m.flags.json, result, rows)
}

func (m *mover) carryOut(ctx context.Context, j job, moves []plan.Move) error {
	for batch := range slices.Chunk(moves, movesPerRequest) {
		if err := m.do(ctx, reassign(batch)); err != nil {
			return fmt.Errorf("%w: the moves that did start go on, and running this again plans the rest", err)
		}
	}
	if err := m.do(ctx, j.begin); err != nil {
		return err
	}
	s, err := m.watch(ctx, j.concerns)
	if err != nil {
		return fmt.Errorf("%w: the moves go on, and running this again waits for them", err)
	}
	if err := checkOutcome(s, moves); err != nil {
		return err
	}
	return m.do(ctx, j.finish)
}

// checkOutcome fails if a partition is not where its move was to take it. A topic that has been
// deleted is no failure, and nor is a replica that the controller has added on top of a move.
func checkOutcome(s *clusterState, moves []plan.Move) error {
	ended := map[partitionName][]int32{}
	for _, p := range s.partitions {
		ended[p.partitionName] = p.target()
	}
	for _, move := range moves {
		name := partitionName{move.Topic, move.Partition}
		got, exists := ended[name]
		if len(move.To) == len(move.From) {
			got = got[:min(len(got), len(move.To))]
		}
		if exists && !slices.Equal(got, move.To) {
			return fmt.Errorf("%v has ended up on %s, not %s: its move was cancelled or replaced", name, idList(ended[name]), idList(move.To))
		}
	}
	return nil
}

func reassign(moves []plan.Move) step {
	return func(ctx context.Context, client *kgo.Client) error {
		req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		for i, move := range moves {
			if i == 0 || move.Topic != moves[i-1].Topic {
				req.Topics = append(req.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: move.Topic})
			}
			t := &req.Topics[len(req.Topics)-1]
			t.Partitions = append(t.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: move.Partition, Replicas: move.To})
		}
		resp, err := req.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if err := brokerError(p.ErrorCode, p.ErrorMessage); err != nil {
					return fmt.Errorf("cannot move %v: %w", partitionName{t.Topic, p.Partition}, err)
				}
			}
		}
		return brokerError(resp.ErrorCode, resp.ErrorMessage)
	}
}

// watch reports progress until none of the partitions is moving, and returns the cluster then. It
// rides out a failover, and gives up only when it has had no answer for a whole timeout.
func (m *mover) watch(ctx context.Context, concerns func(partitionState) bool) (*clusterState, error) {
	client, err := m.flags.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var moving atomic.Int64
	defer showProgress(m.cmd, func() string { return fmt.Sprintf("Partitions still moving: %d", moving.Load()) })()
	heard := time.Now()
	for delay := firstPollDelay; ; delay = min(delay*2, lastPollDelay) {
		attempt, cancel := context.WithDeadline(ctx, heard.Add(m.flags.timeout))
		s, err := readCluster(attempt, client)
		cancel()
		if err == nil {
			left := len(s.where(func(p partitionState) bool { return p.moving() && concerns(p) }))
			if left == 0 {
				return s, nil
			}
			heard = time.Now()
			moving.Store(int64(left))
		} else if time.Since(heard) >= m.flags.timeout {
			return nil, err
		}
		if !pause.For(ctx, delay) {
			return nil, errors.New("interrupted")
		}
	}
}
