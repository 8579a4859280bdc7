"""What makes digits a US Social Security number. With no check digit, its layout and the words before it decide."""

import re

from .secret_numbers import Candidate, SecretKind


class SocialSecurityNumbers(SecretKind):
    min_digits, max_digits = 8, 10
    names = re.compile(r"\b(?:ssn|s s n|sociale?|itin)\b|sozialvers", re.IGNORECASE)

    def is_certain(self, candidate: Candidate) -> bool:
        return len(candidate.digits) == 9 and candidate.edges == {3, 5} and candidate.is_one_run

    def is_likely(self, candidate: Candidate) -> bool:
        if candidate.is_labelled or not candidate.is_whole_runs or len(candidate.digits) > self.max_digits:
            return False
        if len(candidate.digits) == 9 and candidate.groups[0].run_sizes != (5, 4):  # which is a ZIP code
            return (
                candidate.is_one_run or candidate.edges <= {3, 5} or candidate.edges <= {3, 6} or candidate.is_named()
            )
        return candidate.is_named()  # with a digit dropped or added
