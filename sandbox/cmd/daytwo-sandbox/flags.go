package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/daytwo-dev/daytwo/sandbox/internal/cloud"
	"github.com/daytwo-dev/daytwo/sandbox/internal/cluster"
)

const (
	maxWorkers   = 2000
	maxReplicas  = 5
	maxInfraName = 27
)

type upFlags struct {
	cluster.Options
	version, installed string
}

func (f *upFlags) register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.Dir, "dir", "", "directory for the kubeconfig and the logs (required)")
	flags.StringVar((*string)(&f.Platform), "platform", string(cloud.AWS),
		"aws, azure, gcp, vsphere, or none for plain Kubernetes")
	flags.StringVar(&f.Infra, "infra-name", "demo-x7k2p", "the cluster's infrastructure name")
	flags.IntVar(&f.Workers, "workers", 3, "worker nodes, spread over the installer's MachineSets")
	flags.StringVar(&f.version, "version", "4.21", "OpenShift release that the cluster runs")
	flags.StringVar(&f.installed, "installed-version", "",
		"release that installed it, which decides the names of cloud resources (default 4.14, or --version if older)")
	flags.DurationVar(&f.RenderDelay, "render-delay", 5*time.Second,
		"how long MachineConfig changes gather before they are rendered")
	flags.DurationVar(&f.RolloutDelay, "rollout-delay", 0,
		"how long after a render, or a node's change, the next nodes are picked")
	flags.DurationVar(&f.UpdateTime, "update-time", 0, "the least time that one node's update takes")
	flags.BoolVar(&f.OpenAPI, "openapi", true,
		"serve the OpenAPI documents, which oc apply needs; without them, the start takes less CPU")
	flags.StringVar(&f.Operator.Binary, "operator", "", "daytwo binary to install and run")
	flags.StringArrayVar(&f.Operator.Args, "operator-arg", nil,
		"further argument for the operator, replacing its Deployment's flag of that name (repeatable)")
	flags.StringArrayVar(&f.Operator.Env, "operator-env", nil, "NAME=value for the operator's environment (repeatable)")
	flags.IntVar(&f.Operator.Replicas, "operator-replicas", 1, "operator processes to run")
	flags.BoolVar(&f.Operator.Stopped, "operator-stopped", false, "install the operator, but leave it down")
	flags.StringVar(&f.Operator.Deploy, "deploy", "", "kustomization that installs the operator, "+
		"CRDs and namespace included (default: deploy/setup and deploy, as compiled in)")
}

func (f *upFlags) options() (cluster.Options, error) {
	o := f.Options
	switch {
	case o.Dir == "":
		return o, errors.New("--dir is required: it receives the kubeconfig and the logs")
	case !slices.Contains([]cloud.Platform{cloud.AWS, cloud.Azure, cloud.GCP, cloud.VSphere, cloud.None}, o.Platform):
		return o, fmt.Errorf("--platform %q: choose aws, azure, gcp, vsphere or none", o.Platform)
	case len(validation.IsDNS1123Label(o.Infra)) > 0 || len(o.Infra) > maxInfraName:
		return o, fmt.Errorf("--infra-name %q: use at most %d lower-case letters, digits and inner hyphens",
			o.Infra, maxInfraName)
	case o.Workers < 0 || o.Workers > maxWorkers:
		return o, fmt.Errorf("--workers %d: choose from 0 to %d", o.Workers, maxWorkers)
	case o.Operator.Replicas < 1 || o.Operator.Replicas > maxReplicas:
		return o, fmt.Errorf("--operator-replicas %d: choose from 1 to %d", o.Operator.Replicas, maxReplicas)
	case slices.ContainsFunc(o.Operator.Env, func(pair string) bool { return !strings.Contains(pair, "=") }):
		return o, errors.New("--operator-env: write NAME=value")
	}
	var err error
	if o.Running, o.Installed, err = f.versions(); err != nil {
		return o, err
	}
	if o.Operator.Binary != "" {
		if o.Operator.Binary, err = exec.LookPath(o.Operator.Binary); err != nil {
			return o, fmt.Errorf(`--operator: %w; "make build" writes bin/daytwo`, err)
		}
	}
	o.Dir, err = filepath.Abs(o.Dir)
	return o, err
}

func (f *upFlags) versions() (running, installed *version.Version, err error) {
	if running, err = parseVersion("--version", f.version); err != nil {
		return nil, nil, err
	}
	if f.installed == "" {
		if installed = version.MajorMinor(4, 14); running.LessThan(installed) {
			installed = running
		}
		return running, installed, nil
	}
	if installed, err = parseVersion("--installed-version", f.installed); err == nil && running.LessThan(installed) {
		err = fmt.Errorf("--installed-version %s is newer than --version %s; raise --version", f.installed, f.version)
	}
	return running, installed, err
}

func parseVersion(flag, text string) (*version.Version, error) {
	v, err := version.ParseGeneric(text)
	if err != nil || v.Major() < 4 {
		return nil, fmt.Errorf("%s %q: give an OpenShift release from 4.1 on, such as 4.21", flag, text)
	}
	return v, nil
}
