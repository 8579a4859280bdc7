"""Every built-in phrase. All but the English are model-translated, and no native speaker has checked them.

They address the caller formally, and the Portuguese is Brazil's.
"""

LANGUAGE_NAMES = {"en": "English", "es": "Spanish", "fr": "French", "de": "German", "pt": "Portuguese"}
TRANSLATIONS = {
    "apology": {
        "en": "Sorry, I'm having trouble right now. Could you try that again?",
        "es": "Lo siento, estoy teniendo problemas en este momento. ¿Podría intentarlo de nuevo?",
        "fr": "Excusez-moi, je rencontre un problème en ce moment. Pourriez-vous réessayer ?",
        "de": "Entschuldigung, ich habe gerade ein Problem. Könnten Sie es bitte noch einmal versuchen?",
        "pt": "Desculpe, estou com um problema no momento. Poderia tentar novamente?",
    },
    "repeat": {
        "en": "Sorry, I didn't catch that. Could you say it again?",
        "es": "Perdone, no le he entendido. ¿Podría repetirlo?",
        "fr": "Pardon, je n'ai pas compris. Pourriez-vous répéter ?",
        "de": "Entschuldigung, das habe ich nicht verstanden. Könnten Sie es wiederholen?",
        "pt": "Desculpe, não entendi. Poderia repetir?",
    },
    "repeat_number": {
        "en": "Sorry, I'm not sure I got that number. Could you say all of it again?",
        "es": "Perdone, no he entendido bien el número. ¿Podría repetirlo completo?",
        "fr": "Pardon, je n'ai pas bien compris ce numéro. Pourriez-vous le répéter en entier ?",
        "de": "Entschuldigung, die Nummer habe ich nicht sicher verstanden. Könnten Sie sie ganz wiederholen?",
        "pt": "Desculpe, não entendi bem o número. Poderia repetir o número completo?",
    },
    "holding": {
        "en": "One moment, please.",
        "es": "Un momento, por favor.",
        "fr": "Un instant, s'il vous plaît.",
        "de": "Einen Moment, bitte.",
        "pt": "Um momento, por favor.",
    },
    "idle": {
        "en": "Are you still there?",
        "es": "¿Sigue ahí?",
        "fr": "Êtes-vous toujours là ?",
        "de": "Sind Sie noch da?",
        "pt": "Você ainda está aí?",
    },
    "goodbye": {
        "en": "I'll end the call now. Goodbye.",
        "es": "Voy a finalizar la llamada. Adiós.",
        "fr": "Je vais mettre fin à l'appel. Au revoir.",
        "de": "Ich beende jetzt das Gespräch. Auf Wiederhören.",
        "pt": "Vou encerrar a chamada. Até logo.",
    },
    "give_up": {
        "en": "I can't help at the moment. Please call again later. Goodbye.",
        "es": "No puedo ayudarle en este momento. Por favor, llame más tarde. Adiós.",
        "fr": "Je ne peux pas vous aider pour le moment. Veuillez rappeler plus tard. Au revoir.",
        "de": "Ich kann Ihnen gerade nicht helfen. Bitte rufen Sie später wieder an. Auf Wiederhören.",
        "pt": "Não consigo ajudar no momento. Por favor, ligue mais tarde. Até logo.",
    },
    "transfer": {
        "en": "Let me put you through to someone who can help.",
        "es": "Le comunico con alguien que pueda ayudarle.",
        "fr": "Je vous mets en relation avec quelqu'un qui pourra vous aider.",
        "de": "Ich verbinde Sie mit jemandem, der Ihnen helfen kann.",
        "pt": "Vou transferir a chamada para alguém que possa ajudar.",
    },
    "no_transfer": {
        "en": "Sorry, I can't transfer you on this line.",
        "es": "Lo siento, no puedo transferir la llamada en esta línea.",
        "fr": "Excusez-moi, je ne peux pas transférer l'appel sur cette ligne.",
        "de": "Leider kann ich Sie auf dieser Leitung nicht weiterverbinden.",
        "pt": "Desculpe, não consigo transferir a chamada nesta linha.",
    },
    "transfer_failed": {
        "en": "Sorry, I couldn't put you through. Is there anything else I can do?",
        "es": "Lo siento, no he podido transferir la llamada. ¿Puedo ayudarle en algo más?",
        "fr": "Excusez-moi, je n'ai pas pu transférer l'appel. Puis-je faire autre chose pour vous ?",
        "de": "Leider konnte ich Sie nicht verbinden. Kann ich sonst etwas für Sie tun?",
        "pt": "Desculpe, não consegui transferir a chamada. Posso ajudar em algo mais?",
    },
    "briefing": {
        "en": "A caller is waiting for you.",
        "es": "Tiene una llamada en espera.",
        "fr": "Un appel vous attend.",
        "de": "Ein Anruf wartet auf Sie.",
        "pt": "Há uma chamada à sua espera.",
    },
    "briefing_number": {
        "en": "Their number is",
        "es": "Su número es",
        "fr": "Son numéro est le",
        "de": "Die Nummer ist",
        "pt": "O número é",
    },
    "briefing_quote": {
        "en": "They said:",
        "es": "Ha dicho:",
        "fr": "La personne a dit :",
        "de": "Die Person sagte:",
        "pt": "A pessoa disse:",
    },
    "briefing_accept": {
        "en": "Press 1 to take the call.",
        "es": "Pulse 1 para aceptar la llamada.",
        "fr": "Appuyez sur 1 pour prendre l'appel.",
        "de": "Drücken Sie die 1, um den Anruf anzunehmen.",
        "pt": "Tecle 1 para atender a chamada.",
    },
    "use_keypad": {
        "en": "Please enter the digits on your keypad.",
        "es": "Por favor, marque los dígitos en el teclado.",
        "fr": "Veuillez saisir les chiffres sur votre clavier.",
        "de": "Bitte geben Sie die Ziffern über die Tastatur ein.",
        "pt": "Por favor, digite os números no teclado.",
    },
    # The ready-made processors'
    "rate_limited": {
        "en": "That's a lot of requests. Please wait a moment and try again.",
        "es": "Son muchas solicitudes. Por favor, espere un momento e inténtelo de nuevo.",
        "fr": "Cela fait beaucoup de demandes. Veuillez patienter un instant, puis réessayer.",
        "de": "Das sind sehr viele Anfragen. Bitte warten Sie einen Moment und versuchen Sie es erneut.",
        "pt": "São muitas solicitações. Por favor, aguarde um momento e tente novamente.",
    },
    "blocked": {
        "en": "Sorry, I can't help with that.",
        "es": "Lo siento, no puedo ayudarle con eso.",
        "fr": "Excusez-moi, je ne peux pas vous aider à ce sujet.",
        "de": "Dabei kann ich Ihnen leider nicht helfen.",
        "pt": "Desculpe, não posso ajudar com isso.",
    },
    "redacted": {
        "en": "redacted",
        "es": "dato oculto",
        "fr": "donnée masquée",
        "de": "ausgeblendet",
        "pt": "dado oculto",
    },
    "card_number": {
        "en": "[card number]",
        "es": "[número de tarjeta]",
        "fr": "[numéro de carte]",
        "de": "[Kartennummer]",
        "pt": "[número do cartão]",
    },
    "social_security_number": {
        "en": "[social security number]",
        "es": "[número de seguro social]",
        "fr": "[numéro de sécurité sociale]",
        "de": "[Sozialversicherungsnummer]",
        "pt": "[número de seguro social]",
    },
}
