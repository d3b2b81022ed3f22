"""Generated from manifest.schema.json by scripts/make_validator.py. Do not edit it."""
# mypy: ignore-errors
SCHEMA_SHA256 = "f6fdc07ee076c576c063e08c06a7b81640590f5be1ae5aaafd74ddfa1ad74fe8"
VERSION = "2.22.3"
from decimal import Decimal
import re
from fastjsonschema import JsonSchemaValueException, JsonSchemaValuesException


REGEX_PATTERNS = {
    '^[A-Za-z0-9_][A-Za-z0-9_-]*\\.[a-z0-9]+$': re.compile('^[A-Za-z0-9_][A-Za-z0-9_-]*\\.[a-z0-9]+\\Z'),
    '^[0-9a-f]{64}$': re.compile('^[0-9a-f]{64}\\Z')
}

NoneType = type(None)

def validate(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['format_version', 'frontends', 'stages', 'trees', 'mode', 'self_test', 'provenance']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "format_version" in data_keys:
            data_keys.remove("format_version")
            data__formatversion = data["format_version"]
            if not (isinstance(data__formatversion, (int, float)) and not isinstance(data__formatversion, bool) and data__formatversion == 1 or isinstance(data__formatversion, (int, float)) and not isinstance(data__formatversion, bool) and data__formatversion == 2):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".format_version must be one of [1, 2]")
        if "frontends" in data_keys:
            data_keys.remove("frontends")
            data__frontends = data["frontends"]
            if not isinstance(data__frontends, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".frontends must be object")
            data__frontends_is_dict = isinstance(data__frontends, dict)
            if data__frontends_is_dict:
                data__frontends_len = len(data__frontends)
                if data__frontends_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".frontends must contain at least 1 properties")
                if data__frontends_len > 16:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".frontends must contain less than or equal to 16 properties")
                data__frontends_keys = set(data__frontends.keys())
                for data__frontends_key in data__frontends_keys:
                    if data__frontends_key not in []:
                        data__frontends_value = data__frontends.get(data__frontends_key)
                        validate___definitions_frontend(data__frontends_value, custom_formats, (name_prefix or "data") + ".frontends.{data__frontends_key}".format(**locals()))
        if "stages" in data_keys:
            data_keys.remove("stages")
            data__stages = data["stages"]
            if not isinstance(data__stages, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".stages must be object")
            data__stages_is_dict = isinstance(data__stages, dict)
            if data__stages_is_dict:
                data__stages_len = len(data__stages)
                if data__stages_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".stages must contain at least 1 properties")
                if data__stages_len > 4096:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".stages must contain less than or equal to 4096 properties")
                data__stages_keys = set(data__stages.keys())
                for data__stages_key in data__stages_keys:
                    if data__stages_key not in []:
                        data__stages_value = data__stages.get(data__stages_key)
                        validate___definitions_stage(data__stages_value, custom_formats, (name_prefix or "data") + ".stages.{data__stages_key}".format(**locals()))
        if "trees" in data_keys:
            data_keys.remove("trees")
            data__trees = data["trees"]
            if not isinstance(data__trees, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".trees must be object")
            data__trees_is_dict = isinstance(data__trees, dict)
            if data__trees_is_dict:
                data__trees_len = len(data__trees)
                if data__trees_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".trees must contain at least 1 properties")
                if data__trees_len > 16:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".trees must contain less than or equal to 16 properties")
                data__trees_keys = set(data__trees.keys())
                for data__trees_key in data__trees_keys:
                    if data__trees_key not in []:
                        data__trees_value = data__trees.get(data__trees_key)
                        validate___definitions_tree(data__trees_value, custom_formats, (name_prefix or "data") + ".trees.{data__trees_key}".format(**locals()))
        if "mode" in data_keys:
            data_keys.remove("mode")
            data__mode = data["mode"]
            if not isinstance(data__mode, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode must be object")
            data__mode_is_dict = isinstance(data__mode, dict)
            if data__mode_is_dict:
                data__mode__missing_keys = set(['kind', 'window_seconds']) - data__mode.keys()
                if data__mode__missing_keys:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode must contain ")
                data__mode_keys = set(data__mode.keys())
                if "kind" in data__mode_keys:
                    data__mode_keys.remove("kind")
                    data__mode__kind = data__mode["kind"]
                    if not (isinstance(data__mode__kind, str) and data__mode__kind == 'events' or isinstance(data__mode__kind, str) and data__mode__kind == 'utterances' or isinstance(data__mode__kind, str) and data__mode__kind == 'sounds'):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.kind must be one of ['events', 'utterances', 'sounds']")
                if "window_seconds" in data__mode_keys:
                    data__mode_keys.remove("window_seconds")
                    data__mode__windowseconds = data__mode["window_seconds"]
                    if not isinstance(data__mode__windowseconds, (int, float, Decimal)) or isinstance(data__mode__windowseconds, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.window_seconds must be number")
                    if isinstance(data__mode__windowseconds, (int, float, Decimal)) and not isinstance(data__mode__windowseconds, bool):
                        if data__mode__windowseconds < 0.1:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.window_seconds must be bigger than or equal to 0.1")
                        if data__mode__windowseconds > 60:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.window_seconds must be smaller than or equal to 60")
                if "unsure_below" in data__mode_keys:
                    data__mode_keys.remove("unsure_below")
                    data__mode__unsurebelow = data__mode["unsure_below"]
                    validate___definitions_probability(data__mode__unsurebelow, custom_formats, (name_prefix or "data") + ".mode.unsure_below")
                if "pooling" in data__mode_keys:
                    data__mode_keys.remove("pooling")
                    data__mode__pooling = data__mode["pooling"]
                    if not (isinstance(data__mode__pooling, str) and data__mode__pooling == 'mean' or isinstance(data__mode__pooling, str) and data__mode__pooling == 'max'):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.pooling must be one of ['mean', 'max']")
                if "windows" in data__mode_keys:
                    data__mode_keys.remove("windows")
                    data__mode__windows = data__mode["windows"]
                    if not (isinstance(data__mode__windows, str) and data__mode__windows == 'speech' or isinstance(data__mode__windows, str) and data__mode__windows == 'trimmed' or isinstance(data__mode__windows, str) and data__mode__windows == 'first' or isinstance(data__mode__windows, str) and data__mode__windows == 'parts'):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.windows must be one of ['speech', 'trimmed', 'first', 'parts']")
                if "min_speech_seconds" in data__mode_keys:
                    data__mode_keys.remove("min_speech_seconds")
                    data__mode__minspeechseconds = data__mode["min_speech_seconds"]
                    if not isinstance(data__mode__minspeechseconds, (int, float, Decimal)) or isinstance(data__mode__minspeechseconds, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.min_speech_seconds must be number")
                    if isinstance(data__mode__minspeechseconds, (int, float, Decimal)) and not isinstance(data__mode__minspeechseconds, bool):
                        if data__mode__minspeechseconds < 0:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.min_speech_seconds must be bigger than or equal to 0")
                        if data__mode__minspeechseconds > 60:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.min_speech_seconds must be smaller than or equal to 60")
                if "speech_only" in data__mode_keys:
                    data__mode_keys.remove("speech_only")
                    data__mode__speechonly = data__mode["speech_only"]
                    if not isinstance(data__mode__speechonly, (bool)):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.speech_only must be boolean")
                if "focus_seconds" in data__mode_keys:
                    data__mode_keys.remove("focus_seconds")
                    data__mode__focusseconds = data__mode["focus_seconds"]
                    if not isinstance(data__mode__focusseconds, (int, float, Decimal)) or isinstance(data__mode__focusseconds, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.focus_seconds must be number")
                    if isinstance(data__mode__focusseconds, (int, float, Decimal)) and not isinstance(data__mode__focusseconds, bool):
                        if data__mode__focusseconds < 0.1:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.focus_seconds must be bigger than or equal to 0.1")
                        if data__mode__focusseconds > 60:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.focus_seconds must be smaller than or equal to 60")
                if "top" in data__mode_keys:
                    data__mode_keys.remove("top")
                    data__mode__top = data__mode["top"]
                    if not isinstance(data__mode__top, (int)) and not (isinstance(data__mode__top, float) and data__mode__top.is_integer()) or isinstance(data__mode__top, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.top must be integer")
                    if isinstance(data__mode__top, (int, float, Decimal)) and not isinstance(data__mode__top, bool):
                        if data__mode__top < 0:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.top must be bigger than or equal to 0")
                        if data__mode__top > 1000:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.top must be smaller than or equal to 1000")
            try:
                data__mode_is_dict = isinstance(data__mode, dict)
                if data__mode_is_dict:
                    data__mode_keys = set(data__mode.keys())
                    if "kind" in data__mode_keys:
                        data__mode_keys.remove("kind")
                        data__mode__kind = data__mode["kind"]
                        if not (isinstance(data__mode__kind, str) and data__mode__kind == 'utterances'):
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode.kind must be one of ['utterances']")
            except (JsonSchemaValueException, JsonSchemaValuesException):
                pass
            else:
                data__mode_is_dict = isinstance(data__mode, dict)
                if data__mode_is_dict:
                    data__mode__missing_keys = set(['pooling']) - data__mode.keys()
                    if data__mode__missing_keys:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode must contain ")
        if "self_test" in data_keys:
            data_keys.remove("self_test")
            data__selftest = data["self_test"]
            if not isinstance(data__selftest, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test must be object")
            data__selftest_is_dict = isinstance(data__selftest, dict)
            if data__selftest_is_dict:
                data__selftest__missing_keys = set(['sweeps', 'tolerance', 'logits']) - data__selftest.keys()
                if data__selftest__missing_keys:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test must contain ")
                data__selftest_keys = set(data__selftest.keys())
                if "sweeps" in data__selftest_keys:
                    data__selftest_keys.remove("sweeps")
                    data__selftest__sweeps = data__selftest["sweeps"]
                    if not isinstance(data__selftest__sweeps, (list, tuple)):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps must be array")
                    data__selftest__sweeps_is_list = isinstance(data__selftest__sweeps, (list, tuple))
                    if data__selftest__sweeps_is_list:
                        data__selftest__sweeps_len = len(data__selftest__sweeps)
                        if data__selftest__sweeps_len < 1:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps must contain at least 1 items")
                        if data__selftest__sweeps_len > 64:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps must contain less than or equal to 64 items")
                        for data__selftest__sweeps_x, data__selftest__sweeps_item in enumerate(data__selftest__sweeps):
                            if not isinstance(data__selftest__sweeps_item, (list, tuple)):
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}]".format(**locals()) + " must be array")
                            data__selftest__sweeps_item_is_list = isinstance(data__selftest__sweeps_item, (list, tuple))
                            if data__selftest__sweeps_item_is_list:
                                data__selftest__sweeps_item_len = len(data__selftest__sweeps_item)
                                if data__selftest__sweeps_item_len < 3:
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}]".format(**locals()) + " must contain at least 3 items")
                                if data__selftest__sweeps_item_len > 3:
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}]".format(**locals()) + " must contain less than or equal to 3 items")
                                for data__selftest__sweeps_item_x, data__selftest__sweeps_item_item in enumerate(data__selftest__sweeps_item):
                                    if not isinstance(data__selftest__sweeps_item_item, (int, float, Decimal)) or isinstance(data__selftest__sweeps_item_item, bool):
                                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}][{data__selftest__sweeps_item_x}]".format(**locals()) + " must be number")
                                    if isinstance(data__selftest__sweeps_item_item, (int, float, Decimal)) and not isinstance(data__selftest__sweeps_item_item, bool):
                                        if data__selftest__sweeps_item_item < 0:
                                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}][{data__selftest__sweeps_item_x}]".format(**locals()) + " must be bigger than or equal to 0")
                                        if data__selftest__sweeps_item_item > 192000:
                                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.sweeps[{data__selftest__sweeps_x}][{data__selftest__sweeps_item_x}]".format(**locals()) + " must be smaller than or equal to 192000")
                if "posteriors" in data__selftest_keys:
                    data__selftest_keys.remove("posteriors")
                    data__selftest__posteriors = data__selftest["posteriors"]
                    validate___definitions_numbers(data__selftest__posteriors, custom_formats, (name_prefix or "data") + ".self_test.posteriors")
                if "tolerance" in data__selftest_keys:
                    data__selftest_keys.remove("tolerance")
                    data__selftest__tolerance = data__selftest["tolerance"]
                    if not isinstance(data__selftest__tolerance, (int, float, Decimal)) or isinstance(data__selftest__tolerance, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.tolerance must be number")
                    if isinstance(data__selftest__tolerance, (int, float, Decimal)) and not isinstance(data__selftest__tolerance, bool):
                        if data__selftest__tolerance < 0:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.tolerance must be bigger than or equal to 0")
                        if data__selftest__tolerance > 1e+30:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.tolerance must be smaller than or equal to 1e+30")
                if "logits" in data__selftest_keys:
                    data__selftest_keys.remove("logits")
                    data__selftest__logits = data__selftest["logits"]
                    if not isinstance(data__selftest__logits, (dict)):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.logits must be object")
                    data__selftest__logits_is_dict = isinstance(data__selftest__logits, dict)
                    if data__selftest__logits_is_dict:
                        data__selftest__logits_keys = set(data__selftest__logits.keys())
                        for data__selftest__logits_key in data__selftest__logits_keys:
                            if data__selftest__logits_key not in []:
                                data__selftest__logits_value = data__selftest__logits.get(data__selftest__logits_key)
                                if not isinstance(data__selftest__logits_value, (dict)):
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".self_test.logits.{data__selftest__logits_key}".format(**locals()) + " must be object")
                                data__selftest__logits_value_is_dict = isinstance(data__selftest__logits_value, dict)
                                if data__selftest__logits_value_is_dict:
                                    data__selftest__logits_value_keys = set(data__selftest__logits_value.keys())
                                    for data__selftest__logits_value_key in data__selftest__logits_value_keys:
                                        if data__selftest__logits_value_key not in []:
                                            data__selftest__logits_value_value = data__selftest__logits_value.get(data__selftest__logits_value_key)
                                            validate___definitions_numbers(data__selftest__logits_value_value, custom_formats, (name_prefix or "data") + ".self_test.logits.{data__selftest__logits_key}.{data__selftest__logits_value_key}".format(**locals()))
        if "provenance" in data_keys:
            data_keys.remove("provenance")
            data__provenance = data["provenance"]
            if not isinstance(data__provenance, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".provenance must be object")
    try:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data_keys = set(data.keys())
            if "format_version" in data_keys:
                data_keys.remove("format_version")
                data__formatversion = data["format_version"]
                if not (isinstance(data__formatversion, (int, float)) and not isinstance(data__formatversion, bool) and data__formatversion == 1):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".format_version must be one of [1]")
    except (JsonSchemaValueException, JsonSchemaValuesException):
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data__missing_keys = set(['proposer', 'detector']) - data.keys()
            if data__missing_keys:
                raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
            data_keys = set(data.keys())
            if "proposer" in data_keys:
                data_keys.remove("proposer")
                data__proposer = data["proposer"]
                validate___definitions_proposer(data__proposer, custom_formats, (name_prefix or "data") + ".proposer")
            if "detector" in data_keys:
                data_keys.remove("detector")
                data__detector = data["detector"]
                validate___definitions_detector(data__detector, custom_formats, (name_prefix or "data") + ".detector")
    else:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data_keys = set(data.keys())
            if "mode" in data_keys:
                data_keys.remove("mode")
                data__mode = data["mode"]
                data__mode_is_dict = isinstance(data__mode, dict)
                if data__mode_is_dict:
                    data__mode__missing_keys = set(['min_confidence']) - data__mode.keys()
                    if data__mode__missing_keys:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".mode must contain ")
                    data__mode_keys = set(data__mode.keys())
                    if "min_confidence" in data__mode_keys:
                        data__mode_keys.remove("min_confidence")
                        data__mode__minconfidence = data__mode["min_confidence"]
                        validate___definitions_probability(data__mode__minconfidence, custom_formats, (name_prefix or "data") + ".mode.min_confidence")
                    if "sure_confidence" in data__mode_keys:
                        data__mode_keys.remove("sure_confidence")
                        data__mode__sureconfidence = data__mode["sure_confidence"]
                        validate___definitions_probability(data__mode__sureconfidence, custom_formats, (name_prefix or "data") + ".mode.sure_confidence")
                    if "pause_seconds" in data__mode_keys:
                        data__mode_keys.remove("pause_seconds")
                        data__mode__pauseseconds = data__mode["pause_seconds"]
                        validate___definitions_pause(data__mode__pauseseconds, custom_formats, (name_prefix or "data") + ".mode.pause_seconds")
    return data

def validate___definitions_pause(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (int, float, Decimal)) or isinstance(data, bool):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be number")
    if isinstance(data, (int, float, Decimal)) and not isinstance(data, bool):
        if data < 0.1:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be bigger than or equal to 0.1")
        if data > 1.4:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be smaller than or equal to 1.4")
    return data

def validate___definitions_detector(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['threshold']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "threshold" in data_keys:
            data_keys.remove("threshold")
            data__threshold = data["threshold"]
            validate___definitions_probability(data__threshold, custom_formats, (name_prefix or "data") + ".threshold")
        if "label_thresholds" in data_keys:
            data_keys.remove("label_thresholds")
            data__labelthresholds = data["label_thresholds"]
            if not isinstance(data__labelthresholds, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".label_thresholds must be object")
            data__labelthresholds_is_dict = isinstance(data__labelthresholds, dict)
            if data__labelthresholds_is_dict:
                data__labelthresholds_keys = set(data__labelthresholds.keys())
                for data__labelthresholds_key in data__labelthresholds_keys:
                    if data__labelthresholds_key not in []:
                        data__labelthresholds_value = data__labelthresholds.get(data__labelthresholds_key)
                        validate___definitions_probability(data__labelthresholds_value, custom_formats, (name_prefix or "data") + ".label_thresholds.{data__labelthresholds_key}".format(**locals()))
        if "refractory_seconds" in data_keys:
            data_keys.remove("refractory_seconds")
            data__refractoryseconds = data["refractory_seconds"]
            if not isinstance(data__refractoryseconds, (int, float, Decimal)) or isinstance(data__refractoryseconds, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".refractory_seconds must be number")
            if isinstance(data__refractoryseconds, (int, float, Decimal)) and not isinstance(data__refractoryseconds, bool):
                if data__refractoryseconds < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".refractory_seconds must be bigger than or equal to 0")
                if data__refractoryseconds > 3600:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".refractory_seconds must be smaller than or equal to 3600")
        if "false_accepts_an_hour" in data_keys:
            data_keys.remove("false_accepts_an_hour")
            data__falseacceptsanhour = data["false_accepts_an_hour"]
            if not isinstance(data__falseacceptsanhour, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".false_accepts_an_hour must be object")
            data__falseacceptsanhour_is_dict = isinstance(data__falseacceptsanhour, dict)
            if data__falseacceptsanhour_is_dict:
                data__falseacceptsanhour_keys = set(data__falseacceptsanhour.keys())
                for data__falseacceptsanhour_key in data__falseacceptsanhour_keys:
                    if data__falseacceptsanhour_key not in []:
                        data__falseacceptsanhour_value = data__falseacceptsanhour.get(data__falseacceptsanhour_key)
                        if not isinstance(data__falseacceptsanhour_value, (int, float, Decimal)) or isinstance(data__falseacceptsanhour_value, bool):
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".false_accepts_an_hour.{data__falseacceptsanhour_key}".format(**locals()) + " must be number")
                        if isinstance(data__falseacceptsanhour_value, (int, float, Decimal)) and not isinstance(data__falseacceptsanhour_value, bool):
                            if data__falseacceptsanhour_value < 0:
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".false_accepts_an_hour.{data__falseacceptsanhour_key}".format(**locals()) + " must be bigger than or equal to 0")
                            if data__falseacceptsanhour_value > 1000000000.0:
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".false_accepts_an_hour.{data__falseacceptsanhour_key}".format(**locals()) + " must be smaller than or equal to 1000000000.0")
    return data

def validate___definitions_proposer(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    try:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data_keys = set(data.keys())
            if "kind" in data_keys:
                data_keys.remove("kind")
                data__kind = data["kind"]
                if not (isinstance(data__kind, str) and data__kind == 'keywords'):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".kind must be one of ['keywords']")
    except (JsonSchemaValueException, JsonSchemaValuesException):
        pass
    else:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data__missing_keys = set(['stage', 'phones', 'phrases']) - data.keys()
            if data__missing_keys:
                raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
    try:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data_keys = set(data.keys())
            if "kind" in data_keys:
                data_keys.remove("kind")
                data__kind = data["kind"]
                if not (isinstance(data__kind, str) and data__kind == 'rows'):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".kind must be one of ['rows']")
    except (JsonSchemaValueException, JsonSchemaValuesException):
        pass
    else:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data__missing_keys = set(['stage']) - data.keys()
            if data__missing_keys:
                raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['kind']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "kind" in data_keys:
            data_keys.remove("kind")
            data__kind = data["kind"]
            if not (isinstance(data__kind, str) and data__kind == 'keywords' or isinstance(data__kind, str) and data__kind == 'vad' or isinstance(data__kind, str) and data__kind == 'sliding' or isinstance(data__kind, str) and data__kind == 'rows'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".kind must be one of ['keywords', 'vad', 'sliding', 'rows']")
        if "hop_seconds" in data_keys:
            data_keys.remove("hop_seconds")
            data__hopseconds = data["hop_seconds"]
            if not isinstance(data__hopseconds, (int, float, Decimal)) or isinstance(data__hopseconds, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_seconds must be number")
            if isinstance(data__hopseconds, (int, float, Decimal)) and not isinstance(data__hopseconds, bool):
                if data__hopseconds < 0.05:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_seconds must be bigger than or equal to 0.05")
                if data__hopseconds > 60:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_seconds must be smaller than or equal to 60")
        if "tree_weight" in data_keys:
            data_keys.remove("tree_weight")
            data__treeweight = data["tree_weight"]
            if not isinstance(data__treeweight, (int, float, Decimal)) or isinstance(data__treeweight, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".tree_weight must be number")
            if isinstance(data__treeweight, (int, float, Decimal)) and not isinstance(data__treeweight, bool):
                if data__treeweight < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".tree_weight must be bigger than or equal to 0")
                if data__treeweight > 10:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".tree_weight must be smaller than or equal to 10")
        if "penalty" in data_keys:
            data_keys.remove("penalty")
            data__penalty = data["penalty"]
            if not isinstance(data__penalty, (int, float, Decimal)) or isinstance(data__penalty, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".penalty must be number")
            if isinstance(data__penalty, (int, float, Decimal)) and not isinstance(data__penalty, bool):
                if data__penalty < -100:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".penalty must be bigger than or equal to -100")
                if data__penalty > 100:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".penalty must be smaller than or equal to 100")
        if "decay" in data_keys:
            data_keys.remove("decay")
            data__decay = data["decay"]
            if not isinstance(data__decay, (int, float, Decimal)) or isinstance(data__decay, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".decay must be number")
            if isinstance(data__decay, (int, float, Decimal)) and not isinstance(data__decay, bool):
                if data__decay < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".decay must be bigger than or equal to 0")
                if data__decay > 0.99:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".decay must be smaller than or equal to 0.99")
        if "stage" in data_keys:
            data_keys.remove("stage")
            data__stage = data["stage"]
            validate___definitions_name(data__stage, custom_formats, (name_prefix or "data") + ".stage")
        if "phones" in data_keys:
            data_keys.remove("phones")
            data__phones = data["phones"]
            if not isinstance(data__phones, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must be array")
            data__phones_is_list = isinstance(data__phones, (list, tuple))
            if data__phones_is_list:
                data__phones_len = len(data__phones)
                if data__phones_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must contain at least 1 items")
                if data__phones_len > 1000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must contain less than or equal to 1000 items")
                def fn(var): return frozenset(dict((k, fn(v)) for k, v in var.items()).items()) if hasattr(var, "items") else tuple(fn(v) for v in var) if isinstance(var, (dict, list)) else (bool, var) if isinstance(var, bool) else var
                if data__phones_len > len(set(fn(data__phones_x) for data__phones_x in data__phones)):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must contain unique items")
                for data__phones_x, data__phones_item in enumerate(data__phones):
                    validate___definitions_name(data__phones_item, custom_formats, (name_prefix or "data") + ".phones[{data__phones_x}]".format(**locals()))
        if "phrases" in data_keys:
            data_keys.remove("phrases")
            data__phrases = data["phrases"]
            if not isinstance(data__phrases, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".phrases must be array")
            data__phrases_is_list = isinstance(data__phrases, (list, tuple))
            if data__phrases_is_list:
                data__phrases_len = len(data__phrases)
                if data__phrases_len > 4096:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phrases must contain less than or equal to 4096 items")
                for data__phrases_x, data__phrases_item in enumerate(data__phrases):
                    validate___definitions_phrase(data__phrases_item, custom_formats, (name_prefix or "data") + ".phrases[{data__phrases_x}]".format(**locals()))
        if "arrays" in data_keys:
            data_keys.remove("arrays")
            data__arrays = data["arrays"]
            validate___definitions_file(data__arrays, custom_formats, (name_prefix or "data") + ".arrays")
        if "base" in data_keys:
            data_keys.remove("base")
            data__base = data["base"]
            validate___definitions_file(data__base, custom_formats, (name_prefix or "data") + ".base")
        if "intents" in data_keys:
            data_keys.remove("intents")
            data__intents = data["intents"]
            if not isinstance(data__intents, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".intents must be array")
            data__intents_is_list = isinstance(data__intents, (list, tuple))
            if data__intents_is_list:
                data__intents_len = len(data__intents)
                if data__intents_len > 4096:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".intents must contain less than or equal to 4096 items")
                def fn(var): return frozenset(dict((k, fn(v)) for k, v in var.items()).items()) if hasattr(var, "items") else tuple(fn(v) for v in var) if isinstance(var, (dict, list)) else (bool, var) if isinstance(var, bool) else var
                if data__intents_len > len(set(fn(data__intents_x) for data__intents_x in data__intents)):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".intents must contain unique items")
                for data__intents_x, data__intents_item in enumerate(data__intents):
                    validate___definitions_name(data__intents_item, custom_formats, (name_prefix or "data") + ".intents[{data__intents_x}]".format(**locals()))
        if "sentence_wait_rows" in data_keys:
            data_keys.remove("sentence_wait_rows")
            data__sentencewaitrows = data["sentence_wait_rows"]
            if not isinstance(data__sentencewaitrows, (int)) and not (isinstance(data__sentencewaitrows, float) and data__sentencewaitrows.is_integer()) or isinstance(data__sentencewaitrows, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".sentence_wait_rows must be integer")
            if isinstance(data__sentencewaitrows, (int, float, Decimal)) and not isinstance(data__sentencewaitrows, bool):
                if data__sentencewaitrows < 5:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".sentence_wait_rows must be bigger than or equal to 5")
                if data__sentencewaitrows > 40:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".sentence_wait_rows must be smaller than or equal to 40")
        if "pause_seconds" in data_keys:
            data_keys.remove("pause_seconds")
            data__pauseseconds = data["pause_seconds"]
            validate___definitions_pause(data__pauseseconds, custom_formats, (name_prefix or "data") + ".pause_seconds")
        if "immediate_confidence" in data_keys:
            data_keys.remove("immediate_confidence")
            data__immediateconfidence = data["immediate_confidence"]
            validate___definitions_probability(data__immediateconfidence, custom_formats, (name_prefix or "data") + ".immediate_confidence")
    return data

def validate___definitions_file(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['path', 'sha256']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "path" in data_keys:
            data_keys.remove("path")
            data__path = data["path"]
            if not isinstance(data__path, (str)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".path must be string")
            if isinstance(data__path, str):
                data__path_len = len(data__path)
                if data__path_len > 200:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".path must be shorter than or equal to 200 characters")
                if not REGEX_PATTERNS['^[A-Za-z0-9_][A-Za-z0-9_-]*\\.[a-z0-9]+$'].search(data__path):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".path must match pattern ^[A-Za-z0-9_][A-Za-z0-9_-]*\\.[a-z0-9]+$")
        if "sha256" in data_keys:
            data_keys.remove("sha256")
            data__sha256 = data["sha256"]
            if not isinstance(data__sha256, (str)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".sha256 must be string")
            if isinstance(data__sha256, str):
                if not REGEX_PATTERNS['^[0-9a-f]{64}$'].search(data__sha256):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".sha256 must match pattern ^[0-9a-f]{64}$")
    return data

def validate___definitions_phrase(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['label', 'phones', 'floor', 'threshold']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "label" in data_keys:
            data_keys.remove("label")
            data__label = data["label"]
            validate___definitions_name(data__label, custom_formats, (name_prefix or "data") + ".label")
        if "phones" in data_keys:
            data_keys.remove("phones")
            data__phones = data["phones"]
            if not isinstance(data__phones, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must be array")
            data__phones_is_list = isinstance(data__phones, (list, tuple))
            if data__phones_is_list:
                data__phones_len = len(data__phones)
                if data__phones_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must contain at least 1 items")
                if data__phones_len > 48:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".phones must contain less than or equal to 48 items")
                for data__phones_x, data__phones_item in enumerate(data__phones):
                    validate___definitions_name(data__phones_item, custom_formats, (name_prefix or "data") + ".phones[{data__phones_x}]".format(**locals()))
        if "floor" in data_keys:
            data_keys.remove("floor")
            data__floor = data["floor"]
            if not isinstance(data__floor, (int, float, Decimal)) or isinstance(data__floor, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be number")
            if isinstance(data__floor, (int, float, Decimal)) and not isinstance(data__floor, bool):
                if data__floor < -1000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be bigger than or equal to -1000")
                if data__floor > 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be smaller than or equal to 0")
        if "threshold" in data_keys:
            data_keys.remove("threshold")
            data__threshold = data["threshold"]
            if not isinstance(data__threshold, (int, float, Decimal)) or isinstance(data__threshold, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be number")
            if isinstance(data__threshold, (int, float, Decimal)) and not isinstance(data__threshold, bool):
                if data__threshold < -1000000.0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be bigger than or equal to -1000000.0")
                if data__threshold > 1000000.0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be smaller than or equal to 1000000.0")
        if "wait_rows" in data_keys:
            data_keys.remove("wait_rows")
            data__waitrows = data["wait_rows"]
            if not isinstance(data__waitrows, (int)) and not (isinstance(data__waitrows, float) and data__waitrows.is_integer()) or isinstance(data__waitrows, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".wait_rows must be integer")
            if isinstance(data__waitrows, (int, float, Decimal)) and not isinstance(data__waitrows, bool):
                if data__waitrows < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".wait_rows must be bigger than or equal to 1")
                if data__waitrows > 50:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".wait_rows must be smaller than or equal to 50")
        if "needs_pause" in data_keys:
            data_keys.remove("needs_pause")
            data__needspause = data["needs_pause"]
            if not isinstance(data__needspause, (bool)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".needs_pause must be boolean")
    return data

def validate___definitions_name(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (str)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be string")
    if isinstance(data, str):
        data_len = len(data)
        if data_len < 1:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be longer than or equal to 1 characters")
        if data_len > 256:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be shorter than or equal to 256 characters")
    return data

def validate___definitions_numbers(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (list, tuple)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be array")
    data_is_list = isinstance(data, (list, tuple))
    if data_is_list:
        data_len = len(data)
        for data_x, data_item in enumerate(data):
            if not isinstance(data_item, (int, float, Decimal)) or isinstance(data_item, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + "[{data_x}]".format(**locals()) + " must be number")
            if isinstance(data_item, (int, float, Decimal)) and not isinstance(data_item, bool):
                if data_item < -1e+30:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + "[{data_x}]".format(**locals()) + " must be bigger than or equal to -1e+30")
                if data_item > 1e+30:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + "[{data_x}]".format(**locals()) + " must be smaller than or equal to 1e+30")
    return data

def validate___definitions_probability(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (int, float, Decimal)) or isinstance(data, bool):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be number")
    if isinstance(data, (int, float, Decimal)) and not isinstance(data, bool):
        if data < 0:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be bigger than or equal to 0")
        if data > 1:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must be smaller than or equal to 1")
    return data

def validate___definitions_tree(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['root', 'nodes', 'label_mix']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "root" in data_keys:
            data_keys.remove("root")
            data__root = data["root"]
            validate___definitions_name(data__root, custom_formats, (name_prefix or "data") + ".root")
        if "revisit_below" in data_keys:
            data_keys.remove("revisit_below")
            data__revisitbelow = data["revisit_below"]
            if not isinstance(data__revisitbelow, (int, float, Decimal)) or isinstance(data__revisitbelow, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".revisit_below must be number")
            if isinstance(data__revisitbelow, (int, float, Decimal)) and not isinstance(data__revisitbelow, bool):
                if data__revisitbelow < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".revisit_below must be bigger than or equal to 0")
                if data__revisitbelow > 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".revisit_below must be smaller than or equal to 1")
        if "nodes" in data_keys:
            data_keys.remove("nodes")
            data__nodes = data["nodes"]
            if not isinstance(data__nodes, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".nodes must be object")
            data__nodes_is_dict = isinstance(data__nodes, dict)
            if data__nodes_is_dict:
                data__nodes_len = len(data__nodes)
                if data__nodes_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".nodes must contain at least 1 properties")
                if data__nodes_len > 4096:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".nodes must contain less than or equal to 4096 properties")
                data__nodes_keys = set(data__nodes.keys())
                for data__nodes_key in data__nodes_keys:
                    if data__nodes_key not in []:
                        data__nodes_value = data__nodes.get(data__nodes_key)
                        validate___definitions_node(data__nodes_value, custom_formats, (name_prefix or "data") + ".nodes.{data__nodes_key}".format(**locals()))
        if "label_mix" in data_keys:
            data_keys.remove("label_mix")
            data__labelmix = data["label_mix"]
            if not isinstance(data__labelmix, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".label_mix must be object")
            data__labelmix_is_dict = isinstance(data__labelmix, dict)
            if data__labelmix_is_dict:
                data__labelmix_keys = set(data__labelmix.keys())
                for data__labelmix_key in data__labelmix_keys:
                    if data__labelmix_key not in []:
                        data__labelmix_value = data__labelmix.get(data__labelmix_key)
                        if not isinstance(data__labelmix_value, (int, float, Decimal)) or isinstance(data__labelmix_value, bool):
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".label_mix.{data__labelmix_key}".format(**locals()) + " must be number")
                        if isinstance(data__labelmix_value, (int, float, Decimal)) and not isinstance(data__labelmix_value, bool):
                            if data__labelmix_value < 1e-12:
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".label_mix.{data__labelmix_key}".format(**locals()) + " must be bigger than or equal to 1e-12")
                            if data__labelmix_value > 1000000000000.0:
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".label_mix.{data__labelmix_key}".format(**locals()) + " must be smaller than or equal to 1000000000000.0")
        if "deeper" in data_keys:
            data_keys.remove("deeper")
            data__deeper = data["deeper"]
            validate___definitions_deep_node(data__deeper, custom_formats, (name_prefix or "data") + ".deeper")
    return data

def validate___definitions_deep_node(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['name', 'stage', 'output', 'labels', 'offsets', 'below', 'share', 'temperature']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "name" in data_keys:
            data_keys.remove("name")
            data__name = data["name"]
            validate___definitions_name(data__name, custom_formats, (name_prefix or "data") + ".name")
        if "stage" in data_keys:
            data_keys.remove("stage")
            data__stage = data["stage"]
            validate___definitions_name(data__stage, custom_formats, (name_prefix or "data") + ".stage")
        if "output" in data_keys:
            data_keys.remove("output")
            data__output = data["output"]
            validate___definitions_name(data__output, custom_formats, (name_prefix or "data") + ".output")
        if "labels" in data_keys:
            data_keys.remove("labels")
            data__labels = data["labels"]
            if not isinstance(data__labels, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".labels must be array")
            data__labels_is_list = isinstance(data__labels, (list, tuple))
            if data__labels_is_list:
                data__labels_len = len(data__labels)
                for data__labels_x, data__labels_item in enumerate(data__labels):
                    validate___definitions_name(data__labels_item, custom_formats, (name_prefix or "data") + ".labels[{data__labels_x}]".format(**locals()))
        if "offsets" in data_keys:
            data_keys.remove("offsets")
            data__offsets = data["offsets"]
            validate___definitions_numbers(data__offsets, custom_formats, (name_prefix or "data") + ".offsets")
        if "below" in data_keys:
            data_keys.remove("below")
            data__below = data["below"]
            validate___definitions_probability(data__below, custom_formats, (name_prefix or "data") + ".below")
        if "share" in data_keys:
            data_keys.remove("share")
            data__share = data["share"]
            validate___definitions_probability(data__share, custom_formats, (name_prefix or "data") + ".share")
        if "temperature" in data_keys:
            data_keys.remove("temperature")
            data__temperature = data["temperature"]
            if not isinstance(data__temperature, (int, float, Decimal)) or isinstance(data__temperature, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be number")
            if isinstance(data__temperature, (int, float, Decimal)) and not isinstance(data__temperature, bool):
                if data__temperature < 0.001:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be bigger than or equal to 0.001")
                if data__temperature > 1000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be smaller than or equal to 1000")
    return data

def validate___definitions_node(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['stage', 'output', 'children', 'rule', 'temperature', 'offsets']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "stage" in data_keys:
            data_keys.remove("stage")
            data__stage = data["stage"]
            validate___definitions_name(data__stage, custom_formats, (name_prefix or "data") + ".stage")
        if "output" in data_keys:
            data_keys.remove("output")
            data__output = data["output"]
            validate___definitions_name(data__output, custom_formats, (name_prefix or "data") + ".output")
        if "children" in data_keys:
            data_keys.remove("children")
            data__children = data["children"]
            if not isinstance(data__children, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".children must be array")
            data__children_is_list = isinstance(data__children, (list, tuple))
            if data__children_is_list:
                data__children_len = len(data__children)
                if data__children_len < 2:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".children must contain at least 2 items")
                for data__children_x, data__children_item in enumerate(data__children):
                    if not isinstance(data__children_item, (dict)):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".children[{data__children_x}]".format(**locals()) + " must be object")
                    data__children_item_one_of_count1 = 0
                    if data__children_item_one_of_count1 < 2:
                        try:
                            data__children_item_is_dict = isinstance(data__children_item, dict)
                            if data__children_item_is_dict:
                                data__children_item__missing_keys = set(['label']) - data__children_item.keys()
                                if data__children_item__missing_keys:
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".children[{data__children_x}]".format(**locals()) + " must contain ")
                            data__children_item_one_of_count1 += 1
                        except (JsonSchemaValueException, JsonSchemaValuesException): pass
                    if data__children_item_one_of_count1 < 2:
                        try:
                            data__children_item_is_dict = isinstance(data__children_item, dict)
                            if data__children_item_is_dict:
                                data__children_item__missing_keys = set(['node']) - data__children_item.keys()
                                if data__children_item__missing_keys:
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".children[{data__children_x}]".format(**locals()) + " must contain ")
                            data__children_item_one_of_count1 += 1
                        except (JsonSchemaValueException, JsonSchemaValuesException): pass
                    if data__children_item_one_of_count1 != 1:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".children[{data__children_x}]".format(**locals()) + " must be valid exactly by one definition")
                    data__children_item_is_dict = isinstance(data__children_item, dict)
                    if data__children_item_is_dict:
                        data__children_item_keys = set(data__children_item.keys())
                        if "label" in data__children_item_keys:
                            data__children_item_keys.remove("label")
                            data__children_item__label = data__children_item["label"]
                            validate___definitions_name(data__children_item__label, custom_formats, (name_prefix or "data") + ".children[{data__children_x}].label".format(**locals()))
                        if "node" in data__children_item_keys:
                            data__children_item_keys.remove("node")
                            data__children_item__node = data__children_item["node"]
                            validate___definitions_name(data__children_item__node, custom_formats, (name_prefix or "data") + ".children[{data__children_x}].node".format(**locals()))
        if "rule" in data_keys:
            data_keys.remove("rule")
            data__rule = data["rule"]
            if not (isinstance(data__rule, str) and data__rule == 'best' or isinstance(data__rule, str) and data__rule == 'gate'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".rule must be one of ['best', 'gate']")
        if "threshold" in data_keys:
            data_keys.remove("threshold")
            data__threshold = data["threshold"]
            if not isinstance(data__threshold, (int, float, Decimal)) or isinstance(data__threshold, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be number")
            if isinstance(data__threshold, (int, float, Decimal)) and not isinstance(data__threshold, bool):
                if data__threshold < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be bigger than or equal to 0")
                if data__threshold > 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".threshold must be smaller than or equal to 1")
        if "temperature" in data_keys:
            data_keys.remove("temperature")
            data__temperature = data["temperature"]
            if not isinstance(data__temperature, (int, float, Decimal)) or isinstance(data__temperature, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be number")
            if isinstance(data__temperature, (int, float, Decimal)) and not isinstance(data__temperature, bool):
                if data__temperature < 0.001:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be bigger than or equal to 0.001")
                if data__temperature > 1000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".temperature must be smaller than or equal to 1000")
        if "offsets" in data_keys:
            data_keys.remove("offsets")
            data__offsets = data["offsets"]
            validate___definitions_numbers(data__offsets, custom_formats, (name_prefix or "data") + ".offsets")
    try:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data_keys = set(data.keys())
            if "rule" in data_keys:
                data_keys.remove("rule")
                data__rule = data["rule"]
                if not (isinstance(data__rule, str) and data__rule == 'gate'):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".rule must be one of ['gate']")
    except (JsonSchemaValueException, JsonSchemaValuesException):
        pass
    else:
        data_is_dict = isinstance(data, dict)
        if data_is_dict:
            data__missing_keys = set(['threshold']) - data.keys()
            if data__missing_keys:
                raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
            data_keys = set(data.keys())
            if "children" in data_keys:
                data_keys.remove("children")
                data__children = data["children"]
                data__children_is_list = isinstance(data__children, (list, tuple))
                if data__children_is_list:
                    data__children_len = len(data__children)
                    if data__children_len > 2:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".children must contain less than or equal to 2 items")
    return data

def validate___definitions_stage(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['input', 'outputs', 'files']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "input" in data_keys:
            data_keys.remove("input")
            data__input = data["input"]
            if not isinstance(data__input, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".input must be object")
            data__input_is_dict = isinstance(data__input, dict)
            if data__input_is_dict:
                data__input_keys = set(data__input.keys())
                if "frontend" in data__input_keys:
                    data__input_keys.remove("frontend")
                    data__input__frontend = data__input["frontend"]
                    validate___definitions_name(data__input__frontend, custom_formats, (name_prefix or "data") + ".input.frontend")
                if "min_frames" in data__input_keys:
                    data__input_keys.remove("min_frames")
                    data__input__minframes = data__input["min_frames"]
                    if not isinstance(data__input__minframes, (int)) and not (isinstance(data__input__minframes, float) and data__input__minframes.is_integer()) or isinstance(data__input__minframes, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.min_frames must be integer")
                    if isinstance(data__input__minframes, (int, float, Decimal)) and not isinstance(data__input__minframes, bool):
                        if data__input__minframes < 1:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.min_frames must be bigger than or equal to 1")
                        if data__input__minframes > 10000:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.min_frames must be smaller than or equal to 10000")
                if "max_frames" in data__input_keys:
                    data__input_keys.remove("max_frames")
                    data__input__maxframes = data__input["max_frames"]
                    if not isinstance(data__input__maxframes, (int)) and not (isinstance(data__input__maxframes, float) and data__input__maxframes.is_integer()) or isinstance(data__input__maxframes, bool):
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.max_frames must be integer")
                    if isinstance(data__input__maxframes, (int, float, Decimal)) and not isinstance(data__input__maxframes, bool):
                        if data__input__maxframes < 1:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.max_frames must be bigger than or equal to 1")
                        if data__input__maxframes > 10000:
                            raise JsonSchemaValueException("" + (name_prefix or "data") + ".input.max_frames must be smaller than or equal to 10000")
                if "stage" in data__input_keys:
                    data__input_keys.remove("stage")
                    data__input__stage = data__input["stage"]
                    validate___definitions_name(data__input__stage, custom_formats, (name_prefix or "data") + ".input.stage")
                if "output" in data__input_keys:
                    data__input_keys.remove("output")
                    data__input__output = data__input["output"]
                    validate___definitions_name(data__input__output, custom_formats, (name_prefix or "data") + ".input.output")
            try:
                data__input_is_dict = isinstance(data__input, dict)
                if data__input_is_dict:
                    data__input__missing_keys = set(['frontend']) - data__input.keys()
                    if data__input__missing_keys:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".input must contain ")
            except (JsonSchemaValueException, JsonSchemaValuesException):
                data__input_is_dict = isinstance(data__input, dict)
                if data__input_is_dict:
                    data__input__missing_keys = set(['stage', 'output']) - data__input.keys()
                    if data__input__missing_keys:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".input must contain ")
            else:
                data__input_is_dict = isinstance(data__input, dict)
                if data__input_is_dict:
                    data__input__missing_keys = set(['min_frames', 'max_frames']) - data__input.keys()
                    if data__input__missing_keys:
                        raise JsonSchemaValueException("" + (name_prefix or "data") + ".input must contain ")
        if "outputs" in data_keys:
            data_keys.remove("outputs")
            data__outputs = data["outputs"]
            if not isinstance(data__outputs, (list, tuple)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".outputs must be array")
            data__outputs_is_list = isinstance(data__outputs, (list, tuple))
            if data__outputs_is_list:
                data__outputs_len = len(data__outputs)
                if data__outputs_len < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".outputs must contain at least 1 items")
                def fn(var): return frozenset(dict((k, fn(v)) for k, v in var.items()).items()) if hasattr(var, "items") else tuple(fn(v) for v in var) if isinstance(var, (dict, list)) else (bool, var) if isinstance(var, bool) else var
                if data__outputs_len > len(set(fn(data__outputs_x) for data__outputs_x in data__outputs)):
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".outputs must contain unique items")
                for data__outputs_x, data__outputs_item in enumerate(data__outputs):
                    validate___definitions_name(data__outputs_item, custom_formats, (name_prefix or "data") + ".outputs[{data__outputs_x}]".format(**locals()))
        if "files" in data_keys:
            data_keys.remove("files")
            data__files = data["files"]
            if not isinstance(data__files, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".files must be object")
            data__files_is_dict = isinstance(data__files, dict)
            if data__files_is_dict:
                data__files_keys = set(data__files.keys())
                for data__files_key in data__files_keys:
                    if data__files_key not in []:
                        data__files_value = data__files.get(data__files_key)
                        validate___definitions_file(data__files_value, custom_formats, (name_prefix or "data") + ".files.{data__files_key}".format(**locals()))
                        data__files_value_is_dict = isinstance(data__files_value, dict)
                        if data__files_value_is_dict:
                            data__files_value__missing_keys = set(['precision']) - data__files_value.keys()
                            if data__files_value__missing_keys:
                                raise JsonSchemaValueException("" + (name_prefix or "data") + ".files.{data__files_key}".format(**locals()) + " must contain ")
                            data__files_value_keys = set(data__files_value.keys())
                            if "precision" in data__files_value_keys:
                                data__files_value_keys.remove("precision")
                                data__files_value__precision = data__files_value["precision"]
                                if not (isinstance(data__files_value__precision, str) and data__files_value__precision == 'int8' or isinstance(data__files_value__precision, str) and data__files_value__precision == 'int8-weights' or isinstance(data__files_value__precision, str) and data__files_value__precision == 'float32'):
                                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".files.{data__files_key}.precision".format(**locals()) + " must be one of ['int8', 'int8-weights', 'float32']")
        if "state" in data_keys:
            data_keys.remove("state")
            data__state = data["state"]
            if not isinstance(data__state, (int)) and not (isinstance(data__state, float) and data__state.is_integer()) or isinstance(data__state, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".state must be integer")
            if isinstance(data__state, (int, float, Decimal)) and not isinstance(data__state, bool):
                if data__state < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".state must be bigger than or equal to 1")
                if data__state > 10000000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".state must be smaller than or equal to 10000000")
        if "shipped" in data_keys:
            data_keys.remove("shipped")
            data__shipped = data["shipped"]
            if not isinstance(data__shipped, (bool)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".shipped must be boolean")
        if "hub" in data_keys:
            data_keys.remove("hub")
            data__hub = data["hub"]
            if not isinstance(data__hub, (dict)):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".hub must be object")
            data__hub_is_dict = isinstance(data__hub, dict)
            if data__hub_is_dict:
                data__hub__missing_keys = set(['name', 'revision']) - data__hub.keys()
                if data__hub__missing_keys:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".hub must contain ")
                data__hub_keys = set(data__hub.keys())
                if "name" in data__hub_keys:
                    data__hub_keys.remove("name")
                    data__hub__name = data__hub["name"]
                    validate___definitions_name(data__hub__name, custom_formats, (name_prefix or "data") + ".hub.name")
                if "revision" in data__hub_keys:
                    data__hub_keys.remove("revision")
                    data__hub__revision = data__hub["revision"]
                    validate___definitions_name(data__hub__revision, custom_formats, (name_prefix or "data") + ".hub.revision")
    return data

def validate___definitions_frontend(data, custom_formats={}, name_prefix=None):
    if not isinstance(data, (dict)):
        raise JsonSchemaValueException("" + (name_prefix or "data") + " must be object")
    data_is_dict = isinstance(data, dict)
    if data_is_dict:
        data__missing_keys = set(['sample_rate', 'fft_size', 'hop_size', 'bands', 'min_hz', 'max_hz', 'mel_scale', 'mel_norm', 'padding', 'log', 'floor']) - data.keys()
        if data__missing_keys:
            raise JsonSchemaValueException("" + (name_prefix or "data") + " must contain ")
        data_keys = set(data.keys())
        if "sample_rate" in data_keys:
            data_keys.remove("sample_rate")
            data__samplerate = data["sample_rate"]
            if not isinstance(data__samplerate, (int)) and not (isinstance(data__samplerate, float) and data__samplerate.is_integer()) or isinstance(data__samplerate, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".sample_rate must be integer")
            if isinstance(data__samplerate, (int, float, Decimal)) and not isinstance(data__samplerate, bool):
                if data__samplerate < 4000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".sample_rate must be bigger than or equal to 4000")
                if data__samplerate > 384000:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".sample_rate must be smaller than or equal to 384000")
        if "fft_size" in data_keys:
            data_keys.remove("fft_size")
            data__fftsize = data["fft_size"]
            if not isinstance(data__fftsize, (int)) and not (isinstance(data__fftsize, float) and data__fftsize.is_integer()) or isinstance(data__fftsize, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".fft_size must be integer")
            if isinstance(data__fftsize, (int, float, Decimal)) and not isinstance(data__fftsize, bool):
                if data__fftsize < 16:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".fft_size must be bigger than or equal to 16")
                if data__fftsize > 16384:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".fft_size must be smaller than or equal to 16384")
        if "hop_size" in data_keys:
            data_keys.remove("hop_size")
            data__hopsize = data["hop_size"]
            if not isinstance(data__hopsize, (int)) and not (isinstance(data__hopsize, float) and data__hopsize.is_integer()) or isinstance(data__hopsize, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_size must be integer")
            if isinstance(data__hopsize, (int, float, Decimal)) and not isinstance(data__hopsize, bool):
                if data__hopsize < 16:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_size must be bigger than or equal to 16")
                if data__hopsize > 16384:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".hop_size must be smaller than or equal to 16384")
        if "bands" in data_keys:
            data_keys.remove("bands")
            data__bands = data["bands"]
            if not isinstance(data__bands, (int)) and not (isinstance(data__bands, float) and data__bands.is_integer()) or isinstance(data__bands, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".bands must be integer")
            if isinstance(data__bands, (int, float, Decimal)) and not isinstance(data__bands, bool):
                if data__bands < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".bands must be bigger than or equal to 1")
                if data__bands > 512:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".bands must be smaller than or equal to 512")
        if "min_hz" in data_keys:
            data_keys.remove("min_hz")
            data__minhz = data["min_hz"]
            if not isinstance(data__minhz, (int, float, Decimal)) or isinstance(data__minhz, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".min_hz must be number")
            if isinstance(data__minhz, (int, float, Decimal)) and not isinstance(data__minhz, bool):
                if data__minhz < 0:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".min_hz must be bigger than or equal to 0")
        if "max_hz" in data_keys:
            data_keys.remove("max_hz")
            data__maxhz = data["max_hz"]
            if not isinstance(data__maxhz, (int, float, Decimal)) or isinstance(data__maxhz, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".max_hz must be number")
            if isinstance(data__maxhz, (int, float, Decimal)) and not isinstance(data__maxhz, bool):
                if data__maxhz < 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".max_hz must be bigger than or equal to 1")
        if "mel_scale" in data_keys:
            data_keys.remove("mel_scale")
            data__melscale = data["mel_scale"]
            if not (isinstance(data__melscale, str) and data__melscale == 'htk' or isinstance(data__melscale, str) and data__melscale == 'slaney'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".mel_scale must be one of ['htk', 'slaney']")
        if "mel_norm" in data_keys:
            data_keys.remove("mel_norm")
            data__melnorm = data["mel_norm"]
            if not (isinstance(data__melnorm, str) and data__melnorm == 'none' or isinstance(data__melnorm, str) and data__melnorm == 'slaney'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".mel_norm must be one of ['none', 'slaney']")
        if "padding" in data_keys:
            data_keys.remove("padding")
            data__padding = data["padding"]
            if not (isinstance(data__padding, str) and data__padding == 'none' or isinstance(data__padding, str) and data__padding == 'constant' or isinstance(data__padding, str) and data__padding == 'reflect'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".padding must be one of ['none', 'constant', 'reflect']")
        if "log" in data_keys:
            data_keys.remove("log")
            data__log = data["log"]
            if not (isinstance(data__log, str) and data__log == 'ln' or isinstance(data__log, str) and data__log == 'log10'):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".log must be one of ['ln', 'log10']")
        if "floor" in data_keys:
            data_keys.remove("floor")
            data__floor = data["floor"]
            if not isinstance(data__floor, (int, float, Decimal)) or isinstance(data__floor, bool):
                raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be number")
            if isinstance(data__floor, (int, float, Decimal)) and not isinstance(data__floor, bool):
                if data__floor < 1e-30:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be bigger than or equal to 1e-30")
                if data__floor > 1:
                    raise JsonSchemaValueException("" + (name_prefix or "data") + ".floor must be smaller than or equal to 1")
    return data
