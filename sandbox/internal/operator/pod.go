package operator

import (
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/daytwo-dev/daytwo/test/freeport"
)

// pod is the Deployment's container, translated to a process on this host.
type pod struct {
	name      string
	container corev1.Container
	args, env []string
	// addresses are keyed by the NAME of --NAME-bind-address, and ports by the container's port.
	addresses map[string]string
	ports     map[int32]string
}

func newPod(name, namespace string, container corev1.Container, options Options, certDir string) (*pod, error) {
	p := &pod{name: name, container: container, addresses: map[string]string{}, ports: map[int32]string{}}
	variables := map[string]string{"POD_NAME": name, "POD_NAMESPACE": namespace}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from == nil {
			variables[variable.Name] = variable.Value
		} else if from.FieldRef != nil {
			variables[variable.Name] = map[string]string{
				"metadata.name": name, "metadata.namespace": namespace,
			}[from.FieldRef.FieldPath]
		}
	}
	for name, value := range variables {
		p.env = append(p.env, name+"="+value)
	}
	p.env = append(p.env, options.Env...)

	for _, arg := range arguments(container, options.Args) {
		arg, err := p.localize(expansion.Expand(arg, expansion.MappingFuncFor(variables)), certDir)
		if err != nil {
			return nil, err
		}
		p.args = append(p.args, arg)
	}
	return p, nil
}

// arguments returns the container's arguments and then the extra ones, each of which replaces every
// use of the same flag.
func arguments(container corev1.Container, extra []string) []string {
	own := slices.Concat(container.Command[min(1, len(container.Command)):], container.Args)
	own = slices.DeleteFunc(own, func(arg string) bool {
		return slices.ContainsFunc(extra, func(other string) bool {
			return flagName(arg) != "" && flagName(arg) == flagName(other)
		})
	})
	return append(own, extra...)
}

func flagName(arg string) string {
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return name
}

// localize points a certificate flag at the sandbox's certificate, and moves a bind address to a
// free loopback port, unless it is on loopback already or turned off.
func (p *pod) localize(arg, certDir string) (string, error) {
	flag, value, _ := strings.Cut(arg, "=")
	if strings.HasSuffix(flagName(arg), "-cert-path") {
		return flag + "=" + certDir, nil
	}
	name, binds := strings.CutSuffix(flagName(arg), "-bind-address")
	if !binds || value == "0" {
		return arg, nil
	}
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		return "", fmt.Errorf("the operator's argument %s: %w; write it as --NAME=HOST:PORT", arg, err)
	}
	if host != "127.0.0.1" {
		if value, err = freeport.Reserve(); err != nil {
			return "", err
		}
	}
	p.addresses[name], p.ports[intstr.Parse(port).IntVal] = value, value
	return flag + "=" + value, nil
}

// address returns where the process serves one of the container's ports, or "".
func (p *pod) address(port intstr.IntOrString) string {
	for _, declared := range p.container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return p.ports[declared.ContainerPort]
		}
	}
	return p.ports[port.IntVal]
}

// probe returns the URL of the readiness probe, or "" if there is none to make.
func (p *pod) probe() string {
	if probe := p.container.ReadinessProbe; probe != nil && probe.HTTPGet != nil {
		if address := p.address(probe.HTTPGet.Port); address != "" {
			return "http://" + address + probe.HTTPGet.Path
		}
	}
	return ""
}
