// Shows how loud the microphone is, until it is closed.

const RANGE_DB = 60;

export function showLevel(stream, meter) {
  const context = new AudioContext();
  const analyser = context.createAnalyser();
  const samples = new Float32Array(analyser.fftSize);
  context.createMediaStreamSource(stream).connect(analyser);
  const timer = setInterval(() => {
    analyser.getFloatTimeDomainData(samples);
    const decibels = 20 * Math.log10(Math.hypot(...samples) / Math.sqrt(samples.length) + 1e-6);
    meter.value = stream.active ? 1 + decibels / RANGE_DB : 0;
    if (!stream.active) {
      clearInterval(timer);
      context.close();
    }
  }, 60);
}
