package operator

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
)

// maxVerbosity is the last level at which client-go logs no request or response
// body. Bodies hold Secrets, so neither a flag nor OperatorConfig goes past it.
const maxVerbosity = 7

var verbosities = map[v1alpha1.LogLevel]int32{
	v1alpha1.LogDebug: 4, v1alpha1.LogTrace: 6, v1alpha1.LogTraceAll: maxVerbosity,
}

// verbosity enables the log levels that either the command line or OperatorConfig asks for.
type verbosity struct {
	flag   zapcore.LevelEnabler
	config atomic.Int32
}

// Enabled implements zapcore.LevelEnabler. Verbosity v is zap level -v.
func (v *verbosity) Enabled(level zapcore.Level) bool {
	if -int32(level) > maxVerbosity {
		return false
	}
	asked := v.config.Load()
	return v.flag.Enabled(level) || asked > 0 && -int32(level) <= asked
}

func setUpLogging(o zap.Options) (logr.Logger, *verbosity) {
	log, v := newLogger(o)
	logf.SetLogger(log)
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
	return log, v
}

func newLogger(o zap.Options) (logr.Logger, *verbosity) {
	v := &verbosity{flag: o.Level}
	if v.flag == nil {
		v.flag = zapcore.InfoLevel
	}
	o.Level = v
	if o.StacktraceLevel == nil {
		o.StacktraceLevel = zapcore.PanicLevel
	}
	log := zap.New(zap.UseFlagOptions(&o))
	return log.WithSink(maskedSink{log.GetSink()}), v
}

func (p *process) followLogLevel(ctx context.Context) {
	for {
		changed := p.config.changed.next()
		level := p.settings().LogLevel
		if old := p.verbosity.config.Swap(verbosities[level]); old != verbosities[level] {
			p.log.Info("Log level changed", "verbosity", verbosities[level])
		}
		if !p.pause(ctx, time.Hour, changed) {
			return
		}
	}
}
