//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir-mq/weir/internal/testsize"
)

// franzTests is the test binary of franz-go's package kgo.
const franzTests = "../.cache/bin/kgo.test"

// franzLeftOut has every test of the package that the full form does not run, by reason.
var franzLeftOut = map[string][]string{
	"it needs a listener with SASL": {"TestOAuthAuth", "TestSCRAMAuth", "TestSCRAMAuthBadCredentials"},
	"it skips itself when Produce is advertised from v0, as librdkafka needs it to be": {"TestIssueProduceBrokerTooOldFailsRecords"},
	"it tests the client alone, and points it at a port where it takes for granted that nothing listens": {
		"TestAuditFailedRecordSentinels", "TestAuditFlushNotStarvedByPromiseChain", "TestAuditFlushWokenByBlockedProduceCancel",
		"TestAuditFullPromiseRingBoundAndConvergence", "TestAuditPurgeVsProduceUnknownTopicNoOrphan",
		"TestAuditShareLeaveWaitsForInflightMigration", "TestAuditShareMetadataMigrationWaitsForLeave",
		"TestAuditShareMoveCollapseMarksCursorUnusable", "TestAuditTxnRecheckRewindUnmarksAddedToTxn",
		"TestCanceledProduceRequestNotFailing", "TestCreateReqSkipsWhileInflight", "TestEnsureProduceConnectionIsOpenDuringBrokerMove",
		"TestFailBufferedRecordsKeepsTopics", "TestFatalMetadataErrFailsRecords", "TestGuardSessionChangeAfterClose",
		"TestMergeBacklog", "TestMergeBacklogDiscard", "TestMergeBacklogHeadTooBig", "TestMergeBacklogMaxDecompressed",
		"TestMergeSpanSwept", "TestMergeStagesOnFreshSink", "TestMergeUnsupportedWaitsForInflight", "TestMetadataErrReachesPolls",
		"TestOptValuesCoversEveryOption", "TestOptValuesTxnIDAndShare", "TestProduceRequestCount", "TestRackAwarePartitioning",
		"TestReadersWaitForFirstPartitions", "TestReassignOnlyUnassignedCursors", "TestRenumber",
		"TestUndoStagedBatchesAfterFailAllRecords", "TestUndoStagedBatchesWithInflight",
	},
}

func TestFranzGoOnOneNode(t *testing.T) {
	runFranzTests(t, startWeir(t, released, promptGroups...).Addr)
}

func TestFranzGoOnThreeNodes(t *testing.T) {
	runFranzTests(t, startClusterOf(t, released, promptGroups...).Addrs()...)
}

// franzSelection is the two chains of groups and two brief tests of share groups in the short form, and all that can run in the full one.
func franzSelection(t *testing.T) []string {
	t.Helper()
	listed, _ := run(t, command(t, franzTests, "-test.list", "^(Test|Fuzz)"), nil)
	names := strings.Fields(string(listed))
	for _, name := range slices.Concat(slices.Collect(maps.Values(franzLeftOut))...) {
		i := slices.Index(names, name)
		if i < 0 {
			t.Fatalf("%s is left out, but franz-go has no such test", name)
		}
		names = slices.Delete(names, i, i+1)
	}
	return testsize.Pick([]string{"TestGroupETL", "TestTxnEtl", "TestShareGroupAckOnClose", "TestShareGroupOffsetsAdmin"}, names)
}

var franzVerdict = regexp.MustCompile(`(?m)^\s*--- (PASS|FAIL|SKIP): (\S+) .*`)

// franzFirst runs alone, before the rest: its count takes in __consumer_offsets, which they fill.
const franzFirst = "Test848RegexBrokerResolves"

func runFranzTests(t *testing.T, brokers ...string) {
	t.Helper()
	selected := franzSelection(t)
	if i := slices.Index(selected, franzFirst); i >= 0 {
		runFranzTogether(t, brokers, []string{franzFirst})
		selected = slices.Delete(selected, i, i+1)
	}
	runFranzTogether(t, brokers, selected)
}

// runFranzTogether takes a skip for a failure, since that is how the tests meet a missing feature.
func runFranzTogether(t *testing.T, brokers, selected []string) {
	t.Helper()
	// The tests mostly wait, so more of them run at once than there are cores.
	cmd := command(t, franzTests, "-test.v", "-test.parallel=8", "-test.run=^("+strings.Join(selected, "|")+")$")
	cmd.Env = append(cmd.Env, "KGO_SEEDS="+strings.Join(brokers, ","), "KGO_LOG_LEVEL=none",
		fmt.Sprint("KGO_TEST_RF=", len(brokers)), fmt.Sprint("KGO_TEST_RECORDS=", testsize.Pick(5000, 500_000)))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("franz-go's tests ended with %v", err)
	}
	if strings.Contains(string(output), "skipping validation") {
		t.Error("a chain of groups gave up checking its records, after a commit was refused as stale")
	}
	passed := map[string]bool{}
	for _, verdict := range franzVerdict.FindAllStringSubmatch(string(output), -1) {
		if passed[verdict[2]] = verdict[1] == "PASS"; !passed[verdict[2]] {
			t.Error(strings.TrimSpace(verdict[0]))
		}
	}
	if missing := slices.DeleteFunc(slices.Clone(selected), func(name string) bool { return passed[name] }); len(missing) > 0 {
		t.Errorf("these did not pass: %v", missing)
	}
	if t.Failed() {
		t.Fatalf("they printed:\n%s", regexp.MustCompile(`(?m)^\s*(=== (RUN|PAUSE|CONT)|--- PASS).*\n`).ReplaceAll(output, nil))
	}
	t.Logf("%d tests passed, with %d subtests", len(selected), len(passed)-len(selected))
}
