package virtualization_test

import (
	"testing"

	"github.com/daytwo-dev/daytwo/internal/plan/changetest"
	"github.com/daytwo-dev/daytwo/internal/plan/plantest"
)

func TestHyperConverged(t *testing.T) {
	hco := func(annotations, spec string) string {
		return plantest.Document("hco.kubevirt.io/v1beta1", "HyperConverged",
			"hco, namespace: openshift-cnv, annotations: {"+annotations+"}", spec)
	}
	const (
		reboots, allReboot = "worker: 3 nodes reboot, 1 at a time", "worker: every node reboots"
		on, off            = `platform.kubevirt.io/autopilot: "true"`, `platform.kubevirt.io/autopilot: "false"`
		thp                = `platform.kubevirt.io/enable-thp-tuning: "true"`
	)
	plain := hco("", "")
	changetest.RunBoth(t, map[string]changetest.Case{
		"a new one":    {Version: "4.21", Files: plain, Want: changetest.Quiet},
		"its deletion": {Version: "4.21", Base: plain, Want: changetest.Quiet},
		"host devices": {
			Base: plain, Files: hco("a: b", "permittedHostDevices: {pciHostDevices: [{resourceName: a}]}"),
			Want: changetest.Quiet,
		},
		"a new field": {
			Base: plain, Files: hco("", "kernel: {tune: true}"), Want: changetest.Unknown, Says: "kernel.tune",
		},
		"the autopilot":             {Base: plain, Files: hco(on, ""), Want: reboots, Bare: allReboot},
		"where that is the default": {Version: "5.0", Files: plain, Want: reboots, Bare: allReboot},
		"as it is in 4.23":          {Version: "4.23", Files: plain, Want: reboots, Bare: allReboot},
		"and is stated":             {Version: "5.0", Base: plain, Files: hco(on, ""), Want: changetest.Quiet},
		"and is declined":           {Version: "5.0", Files: hco(off, ""), Want: changetest.Quiet},
		"a feature of it": {
			Base: hco(on, ""), Files: hco(on+", "+thp, ""), Want: reboots, Bare: allReboot, Says: "enable-thp-tuning",
		},
		"a feature while it is off": {Version: "4.21", Base: plain, Files: hco(thp, ""), Want: changetest.Quiet},
		"a feature that spares nodes": {
			Base: hco(on, ""), Files: hco(on+`, platform.kubevirt.io/enable-mtv: "true"`, ""), Want: changetest.Quiet,
		},
		"a newer feature": {
			Base: hco(on, ""), Files: hco(on+`, platform.kubevirt.io/enable-x: "true"`, ""), Want: changetest.Unknown,
			Says: "enable-x",
		},
		"the CPU manager": {
			Base: hco(on, ""), Files: hco(on, "featureGates: [{name: CPUManager}]"), Want: reboots, Bare: allReboot,
		},
		"the autopilot stops": {
			Base: hco(on, ""), Files: hco(off, ""), Others: plantest.Config("90-worker-swap-online", ""),
			Want: changetest.Unknown,
		},
	})
}
