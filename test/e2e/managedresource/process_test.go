package managedresource_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/daytwo-dev/daytwo/api/espejote/v1alpha1"
	"github.com/daytwo-dev/daytwo/test/harness"
)

const (
	burnsCPU = `local r = std.range(1, 100000);
std.foldl(function(a, i) std.foldl(function(b, j) b + j, r, a), r, 0)`
	exhaustsStack = `local spin(n) = spin(n + 1) tailstrict; spin(0)`
	allocates     = `std.length(std.range(1, 1e9))`
)

// TestProcess holds the tests that stop the operator or measure it, and so need a sandbox to themselves.
func TestProcess(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("these tests read /proc")
	}
	t.Parallel()
	sb := harness.Start(t, plain)
	for _, test := range []struct {
		name string
		run  func(*tenant)
	}{
		{"few targets in a big cluster", fewTargetsInABigCluster},
		{"runaway templates fail alone", runawayTemplatesFailAlone},
		{"an edit or a deletion stops an evaluation", editStopsEvaluation},
		{"subprocesses die with the operator", subprocessesDieWithTheOperator},
		{"trigger storm and restart", triggerStorm},
		{"deletions that a crash cuts short are delivered", deletionsOutlastACrash},
		{"pruning goes on after a crash", pruningOutlastsACrash},
		{"restart of the API server", apiServerRestart},
		{"removal withdraws the admissions", removal},
		{"move from Espejote to the operator and back", cutOver},
		{"move from Espejote to the controller command", controllerCommand},
	} {
		t.Run(test.name, func(t *testing.T) {
			x := tenantOf(t, sb)
			test.run(x)
			for _, mr := range harness.List(t, sb, &v1alpha1.ManagedResourceList{}).Items {
				x.delete(&mr)
				harness.AwaitGone(t, sb, &mr)
			}
			harness.Must(t, sb.Client.DeleteAllOf(t.Context(), &v1alpha1.Admission{}, client.InNamespace(x.ns)))
		})
	}
}

// procField returns the first word of a line of /proc/PID/status, or "" if the process is gone.
func procField(pid int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	return append(strings.Fields(rest), "")[0]
}

// subprocesses returns the operator's children, or only those that are computing.
func (x *tenant) subprocesses(busy bool) (pids []int) {
	parent := strconv.Itoa(x.sb.Operator.PID(x))
	paths, err := filepath.Glob("/proc/[0-9]*")
	harness.Must(x, err)
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if procField(pid, "PPid") == parent && (!busy || running(path)) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func running(process string) bool {
	threads, _ := filepath.Glob(process + "/task/*/stat")
	for _, path := range threads {
		if stat, _ := os.ReadFile(path); strings.Contains(string(stat), ") R ") {
			return true
		}
	}
	return false
}

func (x *tenant) awaitBusySubprocess(busy bool) {
	x.Helper()
	harness.Eventually(x, "a subprocess to be busy, or none", func() error {
		return same(busy, len(x.subprocesses(true)) > 0)
	})
}

func fewTargetsInABigCluster(x *tenant) {
	// Caching the unrelated ConfigMaps would take twice the limit.
	const limitKiB, unrelated, size = 20 << 10, 80, 512 << 10
	mark := harness.Now()
	for i := range 10 {
		name := fmt.Sprint("settings-", i)
		x.put(name, nil)
		x.resource(name, `context: [{name: settings, resource: {apiVersion: v1, kind: ConfigMap, name: `+name+`}}]`,
			"null")
		x.awaitReady(name)
	}
	residentKiB := func() int {
		kib, err := strconv.Atoi(procField(x.sb.Operator.PID(x), "VmRSS"))
		harness.Must(x, err)
		return kib
	}
	before := residentKiB()
	var creations errgroup.Group
	creations.SetLimit(4)
	for i := range unrelated {
		cm := x.cm(fmt.Sprint("unrelated-", i))
		cm.Data = data{"padding": strings.Repeat("x", size)}
		creations.Go(func() error { return x.sb.Client.Create(x.Context(), cm) })
	}
	harness.Must(x, creations.Wait())

	if grown := residentKiB() - before; grown >= limitKiB {
		x.Errorf("the operator grew by %d KiB", grown)
	}
	for i := range 10 {
		expect(x, "cached objects", 1, x.metric("espejote_cached_objects", fmt.Sprint("settings-", i)))
	}
	requests := x.requests(mark)
	expect(x, "a list and a watch each", true, len(requests) >= 20)
	for _, request := range requests {
		expectText(x, request.URI, "/namespaces/"+x.ns+"/", "metadata.name%3Dsettings-")
	}
}

func runawayTemplatesFailAlone(x *tenant) {
	pid := x.sb.Operator.PID(x)
	limits := map[string][2]string{
		"stack": {exhaustsStack, "MiB"}, "memory": {allocates, "the memory limit of 192 MiB"},
		"recursion": {`local f(n) = 1 + f(n + 1); f(0)`, "max stack frames exceeded"},
	}
	for name, c := range limits {
		x.resource(name, "", c[0])
	}
	for name, c := range limits {
		x.awaitState(name, v1alpha1.StateTemplateError, c[1])
		x.awaitEvent(name, "TemplateError", c[1])
	}

	// Wait until the API server calls the webhook, so that this delay does not count in the comparison below.
	x.admission("Admission", "healthy", false, "", `adm.denied('answered')`)
	x.awaitDenial("healthy", 403, "answered")

	// There are more endless templates than subprocesses.
	for i := range 5 {
		x.resource(fmt.Sprint("cpu-", i), "", burnsCPU+fmt.Sprint(" + ", i))
	}
	x.awaitDenial("healthy", 403, "answered")
	x.resource("healthy", "", `cm('healthy')`)
	x.awaitReady("healthy")
	ended := func() (names []string) {
		for i := range 5 {
			if name := fmt.Sprint("cpu-", i); harness.Get(x, x.sb, x.mr(name)).Status.Status != "" {
				names = append(names, name)
			}
		}
		return names
	}
	// Compare resourceVersions, which give the order of the writes however late the test reads them.
	served := harness.Get(x, x.sb, x.cm("healthy")).ResourceVersion
	earlier := slices.DeleteFunc(ended(), func(name string) bool {
		order, err := resourceversion.CompareResourceVersion(harness.Get(x, x.sb, x.mr(name)).ResourceVersion, served)
		harness.Must(x, err)
		return order > 0
	})
	expect(x, "the healthy ones were served before the endless ones had all had their turn", true, len(earlier) < 4)
	expect(x, "four subprocesses for renders at most, and one for the admission", true, len(x.subprocesses(false)) <= 5)
	code, _ := x.sb.Operator.Get(x, "health-probe", "/readyz")
	expect(x, "/readyz", http.StatusOK, code)
	expect(x, "/metrics", 1, x.metric("espejote_managedresource_status_ready", "healthy"))

	harness.Eventually(x, "a time limit", func() error { return same(true, len(ended()) > 0) })
	first := ended()[0]
	x.awaitState(first, v1alpha1.StateTemplateError, "the time limit of 6s")
	x.awaitEvent(first, "TemplateError", "the time limit of 6s")
	for _, name := range []string{first, "stack", "memory"} {
		x.resource(name, "", "null")
		x.awaitReady(name)
	}
	x.admission("Admission", "healthy", false, "", allocates)
	x.awaitDenial("healthy", 500, "the memory limit")
	expect(x, "the operator's process", pid, x.sb.Operator.PID(x))
}

func editStopsEvaluation(x *tenant) {
	x.awaitBusySubprocess(false)
	x.resource("endless", "", burnsCPU)
	x.awaitBusySubprocess(true)
	x.resource("endless", `triggers: [{name: hourly, interval: 1h}]`, "null")
	x.awaitReady("endless")
	expect(x, "evaluations that ran to their limit", 0, x.metric("espejote_reconcile_errors_total", "endless"))

	x.resource("endless", "", burnsCPU)
	x.awaitBusySubprocess(true)
	x.delete(x.mr("endless"))
	x.awaitBusySubprocess(false)
	expect(x, "events", 0, len(x.sb.Events(x, x.ns, "endless")))
}

func subprocessesDieWithTheOperator(x *tenant) {
	x.resource("endless", "", burnsCPU)
	x.awaitBusySubprocess(true)
	orphans := x.subprocesses(false)
	x.sb.Operator.Kill(x)
	for _, pid := range orphans {
		harness.Eventually(x, "a subprocess to exit", func() error {
			return same("", strings.TrimPrefix(procField(pid, "State"), "Z"))
		})
	}
	x.delete(x.mr("endless"))
	x.sb.Operator.WaitReady(x)
}

func triggerStorm(x *tenant) {
	storm := func(first, last int) {
		for v := first; v <= last; v++ {
			x.put("source", data{"v": strconv.Itoa(v)})
		}
	}
	x.put("source", data{"v": "0"})
	x.resource("copy", pins("source"), `if esp.triggerName() != 'never' then cm('copy', esp.context().it[0].data)`)
	x.resource("failing", pins("source"), `if esp.triggerData() != null then error 'always'`)
	x.awaitReady("copy")
	storm(1, 1000)
	x.awaitData("copy", data{"v": "1000"})
	x.awaitState("failing", v1alpha1.StateTemplateError)
	expect(x, "events of the failing one", 1, len(x.sb.Events(x, x.ns, "failing")))

	x.sb.Operator.Stop(x)
	storm(1001, 1010)
	mark := harness.Now()
	x.sb.Operator.Start(x)
	x.awaitData("copy", data{"v": "1010"})
	harness.Eventually(x, "the replay", func() error {
		return same(true, x.renders("copy", "it") == 1 && x.renders("failing", "it") > 1)
	})
	expect(x, "writes after the start", 1, len(x.requests(mark).Writes()))
	expect(x, "status writes after the start", 0, len(x.sb.Operator.Writes(x, mark).On("managedresources")))
}

func removal(x *tenant) {
	x.admission("Admission", "deny", true, "", `adm.denied('in force')`)
	x.awaitDenial("deny", 403, "in force")
	x.pruning("pruning", "", `cm('kept')`)
	x.awaitReady("pruning")
	const state = `{apiVersion: daytwo.dev/v1alpha1, kind: OperatorConfig, metadata: {name: cluster}, spec: ` +
		`{managementState: %s}}`
	x.apply(fmt.Sprintf(state, "Removed"))
	x.awaitHooks(nil)
	x.delete(x.mr("pruning"))
	harness.AwaitGone(x, x.sb, x.mr("pruning"))
	expect(x, "what a resource that is deleted afterwards leaves", []string{"kept"}, x.existing("kept"))

	// OLM installs neither webhook configuration, so the operator has to create them.
	validating := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: dynamicWebhook}
	x.delete(validating)
	x.delete(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: dynamicWebhook})
	x.awaitAdmitted("deny", data{"k": "v"})
	x.apply(fmt.Sprintf(state, "Managed"))
	x.awaitDenial("deny", 403, "in force")
	harness.Await(x, x.sb, validating, "to exist, though it has no entry", func() bool { return true })
}

func apiServerRestart(x *tenant) {
	x.put("a", data{"v": "1"}, input)
	x.resource("mirror", watching(""), mirror)
	x.awaitReady("mirror")
	x.sb.RestartAPIServer(x)
	x.delete(x.cm("a"))
	x.awaitData("seen-inputs-a", data{"event": "v1 ConfigMap [" + x.ns + "]", "value": "gone"})
	x.awaitReady("mirror")
}
