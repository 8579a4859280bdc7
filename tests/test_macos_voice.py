"""pyttsx3's real macOS driver, over a stand-in for Apple's frameworks."""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pyttsx3

from ringfence_voice.tts.pyttsx3 import host


class Cocoa:
    """A run loop that fires its timers, and then finishes whatever is being said."""

    def __init__(self):
        self.timers, self.speaking, self.finished, self.is_running = [], None, [], False
        self.voice = MagicMock()
        self.voice.startSpeakingString_toURL_ = lambda text, _: setattr(self, "speaking", text)
        self.voice.stopSpeaking = lambda: setattr(self, "speaking", None)

    def add_timer(self, seconds, driver, *_):
        self.timers.append(driver)
        self.driver, self.is_running = driver, True

    def run_once(self, *_):
        if self.timers:
            self.timers.pop().onPumpFirst_(None)
        elif self.speaking:
            self.finished.append(self.speaking)
            self.driver.speechSynthesizer_didFinishSpeaking_(self.voice, True)
        return self.is_running

    def modules(self):
        class NSObject:
            alloc = classmethod(lambda cls: cls())

            def init(self):
                return self

            def shouldRun(self):
                return True

            addRunLoopStopper_toRunLoop_ = removeRunLoopStopperFromRunLoop_ = staticmethod(lambda *_: None)

        foundation, app_kit = MagicMock(NSObject=NSObject), MagicMock()
        foundation.NSTimer.scheduledTimerWithTimeInterval_target_selector_userInfo_repeats_ = self.add_timer
        foundation.NSRunLoop.currentRunLoop().runMode_beforeDate_ = self.run_once
        app_kit.NSSpeechSynthesizer.alloc().initWithVoice_.return_value = self.voice
        helper = SimpleNamespace(
            PyObjCAppHelperRunLoopStopper=NSObject, stopEventLoop=lambda: setattr(self, "is_running", False)
        )
        return {
            "objc": SimpleNamespace(python_method=lambda method: method, super=super),
            "AppKit": app_kit,
            "Foundation": foundation,
            "PyObjCTools": SimpleNamespace(AppHelper=helper),
            "PyObjCTools.AppHelper": helper,
        }


def test_each_sentence_is_said_to_its_end(monkeypatch):
    cocoa = Cocoa()
    with patch.dict(sys.modules, cocoa.modules()):
        engine = pyttsx3.Engine("nsss", debug=True)
        engine.proxy.setBusy(False)
        monkeypatch.setattr(host, "sys", SimpleNamespace(platform="darwin"))
        for text in ("One.", "Two."):
            host.save(engine, text, "speech.aiff")
    assert cocoa.finished == ["One.", "Two."]
